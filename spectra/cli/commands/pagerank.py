from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Ranking, Reading
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.cli.run import Run


def pagerank(
    run: "Run",
    inputs: Inputs,
    ranking: Ranking,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """Rank the nodes by PageRank, best first, to a proven error bound.

    Example: mpiexec -n 4 spectra pagerank links.tsv.gz -o scores.tsv
    """
    from spectra.jobs.loading import load_graph, summarize
    from spectra.jobs.ranking import rank

    run.check_table_names()
    paths = run.begin(inputs)
    graph = load_graph(run.comm, paths, reading, distribution, reverse=ranking.reverse)
    run.figures |= summarize(graph)
    run.expect_rows(min(graph.owners.total, ranking.top or graph.owners.total))
    result = rank(graph, ranking, reading, checkpointing)
    run.figures |= result.figures
    run.write(result.table)
