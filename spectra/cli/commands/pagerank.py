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
    from spectra.jobs.ranking import pagerank

    run.deliver(pagerank(run.task(inputs), ranking, reading, distribution, checkpointing))
