from dataclasses import replace
from typing import TYPE_CHECKING

from spectra.cli.commands.cocluster import run_clustering
from spectra.cli.parsing import Inputs
from spectra.options import Clustering, Distribution, Reading, Stopping, require
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.cli.run import Run


def cluster(
    run: "Run",
    inputs: Inputs,
    stopping: Stopping,
    method: Clustering,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """Find the communities of an ordinary graph: a tree of clusters of nodes.

    Example: mpiexec -n 4 spectra cluster friends.txt --clusters 12 -o tree.h5 -o clusters.tsv
    """
    require(not reading.two_sided, "a bipartite graph is for `spectra cocluster`")
    undirected = reading.undirected or method.laplacian != "directed"
    reading = replace(reading, undirected=undirected, drop_self_loops=True)
    run_clustering(run, inputs, stopping, method, reading, distribution, checkpointing)
