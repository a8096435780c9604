"""Orders that follow the links, taken both ways and without weights, component by component."""

from typing import Literal

import numpy as np

from spectra.compiled import Doubles, Indices
from spectra.distribute.cuthill_mckee import cuthill_mckee_visits
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Components
from spectra.graph.generators.chance import Chance
from spectra.graph.graph import Graph
from spectra.graph.lists import evened, neighbour_lists, pattern_of
from spectra.parallel.exchange import shift
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import note, progress

_MOST_COMPONENTS = 64  # that get a Fiedler vector; the nodes of smaller ones keep their order
_TOLERANCE, _LOOSE_TOLERANCE = 1e-5, 1e-2
_LARGE = 50_000  # nodes; the lowest eigenvalues of a large crawl lie too close to tell apart


def _largest_components(graph: Adjacency, components: Components) -> list[int]:
    labels = components.labels
    sizes = components.by_node(components.sums(np.ones(graph.count, np.int64)))
    leaders = np.flatnonzero((labels == graph.owners.ids()) & (sizes > 2))
    leaders = leaders[np.argsort(-sizes[leaders], kind="stable")[:_MOST_COMPONENTS]]
    offers = graph.comm.allgather([(-sizes[each], labels[each]) for each in leaders])
    return [label for _, label in sorted(each for offer in offers for each in offer)][
        :_MOST_COMPONENTS
    ]


def _fiedler_values(graph: Adjacency, components: Components) -> Doubles:
    from spectra.linalg.laplacian import Laplacian  # SLEPc is slow to import

    values, labels = np.zeros(graph.count), components.labels
    for label in _largest_components(graph, components):
        progress("finding a Fiedler vector")
        part = graph.induced(labels == label)
        identities = Chance(0).words("start", part.tags["node"].astype(np.int64))
        tolerance = _TOLERANCE if part.owners.total <= _LARGE else _LOOSE_TOLERANCE
        pairs = Laplacian(part).fiedler(identities, 1, tolerance)
        if not pairs.converged:
            note("the spectral order rests on a Fiedler vector that had not fully converged")
        values[labels == label] = pairs.vectors[0]
        part.destroy()
    return values


def by_structure(graph: Graph, order: Literal["rcm", "spectral"], ties: Indices) -> Indices:
    """Collective. New ids that take no notice of a bipartite graph's sides.

    Components follow one another by the least of their `ties`.
    """
    pattern = neighbour_lists(evened(pattern_of(graph)))
    components, ties = Components(pattern), shift(ties, graph.owners, pattern.owners)
    pattern.tags["node"] = ties
    if order == "rcm":
        places = pattern.owners.total - 1 - cuthill_mckee_visits(pattern, components, ties)
    else:
        places = Sorting(graph.comm, [_fiedler_values(pattern, components), ties]).positions()
    if not components.are_one():
        firsts = components.by_node(components.least(ties)).astype(np.int64)
        places = Sorting(graph.comm, [firsts << 32 | places]).positions()
    places = shift(places.astype(np.uint32), pattern.owners, graph.owners)
    pattern.destroy()
    return places
