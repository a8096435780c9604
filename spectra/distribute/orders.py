"""Node orders. Each function is collective, and gives this rank's nodes their new ids.

The rows of a bipartite graph stay ahead of its columns. Ties go by the order of the user's file,
so that a stored order changes nothing.
"""

import numpy as np

from spectra.compiled import Array, Indices
from spectra.distribute.domains import domain_keys
from spectra.errors import InputError
from spectra.graph.graph import Graph
from spectra.options.distribution import Order
from spectra.parallel.agree import totals
from spectra.parallel.columns import is_text
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting

_PILES = 64
_NEARBY = 1 << 16  # ids this close share the processor's nearer caches
_SAMPLED_LINKS = 1 << 16


def ranked(graph: Graph, key: Array, ties: Indices | None = None) -> Indices:
    """By side, then by `key`, which is below 2^32, then by `ties` or as they stand."""
    ties = graph.owners.ids() if ties is None else ties
    packed = graph.nodes.is_column().astype(np.uint64) << 63 | key.astype(np.uint64) << 31
    return Sorting(graph.comm, [packed | ties]).positions()


def _by_side(graph: Graph, places: Indices) -> Indices:
    return places if graph.nodes.row_count is None else ranked(graph, places)


def by_falling_degree(graph: Graph) -> Indices:
    """By out-degree; the columns of a bipartite graph go by in-degree."""
    degrees = np.where(graph.nodes.is_column(), np.diff(graph.offsets), graph.out_degrees)
    return ranked(graph, ~degrees.astype(np.uint32), graph.nodes.in_file())


def by_degree(graph: Graph) -> Indices:
    """By falling out-degree, dealt out to piles like cards.

    The values that a sweep reads most then share cache lines, and any range of ids still has its
    share of the hubs.
    """
    places = by_falling_degree(graph).astype(np.int64)
    piles, rounds = places % _PILES, places // _PILES
    return ranked(graph, piles * (graph.owners.total // _PILES + 1) + rounds)


def by_domain(graph: Graph) -> Indices:
    if not is_text(graph.nodes.names):
        raise InputError(
            "--order domain sorts URLs or hosts, and these nodes are numbers; "
            "name them with --labels or --nodes, or use --order rcm"
        )
    keys = [domain_keys(graph.nodes.names), graph.nodes.in_file()]
    return _by_side(graph, Sorting(graph.comm, keys).positions())


def _drawn(label: str, keys: Indices, bound: int) -> Array:
    from spectra.graph.generators.chance import Chance  # every run would load its kernels

    return Chance(0).below(label, keys.astype(np.int64), bound)


def at_random(graph: Graph) -> Indices:
    stood = graph.nodes.in_file()
    return ranked(graph, _drawn("place", stood, 1 << 32), stood)


def dealt_at_random(graph: Graph) -> Indices:
    """Nodes go to one of many piles by chance, and keep their order within it."""
    return ranked(graph, _drawn("pile", graph.owners.ids(), _PILES**2))


def positions(graph: Graph, order: Order) -> Indices:
    """The new ids under an order of any name. `auto` leaves the nodes as they stand."""
    match order:
        case "file":
            return graph.nodes.in_file()
        case "degree":
            return by_degree(graph)
        case "domain":
            return by_domain(graph)
        case "random":
            return at_random(graph)
        case "rcm" | "spectral":
            from spectra.distribute.structural import by_structure  # it has kernels to load

            return _by_side(graph, by_structure(graph, order))
    return graph.owners.ids()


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
