from typing import TYPE_CHECKING, Any

from spectra.api.keywords import public
from spectra.api.results import Scores
from spectra.options import Distribution, Ranking, Reading
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.api.call import Call


@public
def pagerank(
    call: "Call",
    graph: Any,
    ranking: Ranking,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> Scores:
    """Rank the nodes by PageRank, to a proven error bound.

    `graph` is a path or several, a SciPy, NumPy or PETSc matrix whose row i links to column j, a
    table of edges, or a NetworkX graph.

    Example: spectra.pagerank(matrix, damping=0.9, teleport=[0, 7]).scores
    """
    from spectra.jobs.ranking import pagerank

    outcome = pagerank(call.task(graph), ranking, reading, distribution, checkpointing)
    return call.deliver(Scores, outcome)
