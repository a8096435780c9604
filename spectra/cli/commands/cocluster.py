from dataclasses import replace
from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Clustering, Distribution, Reading, Stopping, require
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.cli.run import Run


def run_clustering(
    run: "Run",
    inputs: list[str],
    stopping: Stopping,
    method: Clustering,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """What `cocluster` and `cluster` share."""
    from spectra.jobs.clustering import cluster_graph
    from spectra.jobs.loading import load_graph, summarize

    require(bool(reading.core) or not method.attach, "--attach places peeled nodes; add --core K")
    run.check_table_names()
    paths = run.begin(inputs)
    # Peeled nodes stay in the result, so the core is taken later.
    graph = load_graph(run.comm, paths, replace(reading, core=None), distribution)
    require(
        reading.bipartite or graph.nodes.row_count is None,
        f"{paths[0]} is bipartite; use `spectra cocluster`",
    )
    run.figures |= summarize(graph, with_balance=False)
    run.expect_rows(graph.owners.total)
    result = cluster_graph(
        graph, method, stopping, reading.core, distribution.costs(), checkpointing
    )
    run.figures |= result.figures
    run.write(result.table, annex=result.annex)


def cocluster(
    run: "Run",
    inputs: Inputs,
    stopping: Stopping,
    method: Clustering,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """Find the submarkets of a bipartite graph: a tree of clusters of rows and columns.

    Example: mpiexec -n 4 spectra cocluster bids.csv --clusters 32 -o tree.h5 -o clusters.tsv
    """
    require(method.laplacian != "directed", "--laplacian directed is for `spectra cluster`")
    reading = replace(reading, bipartite=True)
    run_clustering(run, inputs, stopping, method, reading, distribution, checkpointing)
