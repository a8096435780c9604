"""Node orders. Each function is collective, and gives this rank's nodes their new ids.

The rows of a bipartite graph stay ahead of its columns.
"""

import numpy as np

from spectra.compiled import Array, Indices
from spectra.graph.generators.chance import Chance
from spectra.graph.graph import Graph
from spectra.parallel.agree import totals
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting

_PILES = 64
_NEARBY = 1 << 16  # ids this close share the processor's nearer caches
_SAMPLED_LINKS = 1 << 16


def _ranked(graph: Graph, key: Array) -> Indices:
    """By side, then by `key`, then as they stand."""
    owners = graph.owners
    packed = graph.nodes.is_column().astype(np.uint64) << 63 | key.astype(np.uint64) << 31
    return Sorting(graph.comm, [packed | owners.ids()]).positions()


def by_degree(graph: Graph) -> Indices:
    """By falling out-degree, dealt out to piles like cards.

    The values that a sweep reads most then share cache lines, and any range of ids still has its
    share of the hubs.
    """
    places = _ranked(graph, ~graph.out_degrees).astype(np.int64)
    piles, rounds = places % _PILES, places // _PILES
    return _ranked(graph, piles * (graph.owners.total // _PILES + 1) + rounds)


def at_random(graph: Graph) -> Indices:
    """Nodes go to one of many piles by chance, and keep their order within it."""
    return _ranked(graph, Chance(0).below("pile", graph.owners.ids().astype(np.int64), _PILES**2))


def lacks_locality(graph: Graph) -> bool:
    """Whether most links join nodes too far apart for the cache to help."""
    step = max(1, graph.link_count() // _SAMPLED_LINKS)
    # The sample is fixed by place in the whole graph, so the rank count cannot tip the answer.
    first = -Ownership.of_counts(graph.comm, len(graph.sources)).start % step
    links = np.arange(first, len(graph.sources), step)
    targets = np.searchsorted(graph.offsets, links, side="right") - 1 + graph.owners.start
    far, sampled = totals(
        graph.comm, int(np.sum(abs(targets - graph.sources[links]) > _NEARBY)), len(links)
    )
    return far > 0.6 * sampled
