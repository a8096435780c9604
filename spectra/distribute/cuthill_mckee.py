"""The reverse Cuthill-McKee order, by a breadth-first search of all components at once.

Each level of the search is a distributed sort, so the time grows with the graph's diameter.
"""

import numpy as np

from spectra.compiled import Array, Flags, Indices, Longs
from spectra.graph.adjacency import Adjacency
from spectra.graph.graph import row_chunks
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import Route, in_step
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import progress

_UNSEEN = np.iinfo(np.int64).max


def _firsts(graph: Adjacency, components: Indices, key: Longs) -> Flags:
    """Which nodes have the least key in their component, ties going to the lowest id."""
    order = np.lexsort((key, components))
    contenders = order[np.unique(components[order], return_index=True)[1]]
    route = Route(graph.comm, components[contenders] % graph.comm.size)
    arrived = route.send(components[contenders])
    order = np.lexsort((route.send(key[contenders]), arrived))
    has_won, is_first = np.zeros(len(arrived), bool), np.zeros(len(key), bool)
    has_won[order[np.unique(arrived[order], return_index=True)[1]]] = True
    is_first[contenders] = route.reply(has_won)
    return is_first


def _children(graph: Adjacency, level: Array, visits: Longs, parents: Longs) -> Array:
    """The unseen neighbours of a level. `parents` gets the earliest visit that reaches each."""
    owners, found = graph.owners, [level[:0]]
    lengths = graph.offsets[level + 1] - graph.offsets[level]
    packed = offsets_of(lengths)
    for rows, links in in_step(graph.comm, row_chunks(packed), (slice(0, 0), slice(0, 0))):
        jumps = np.repeat(graph.offsets[level[rows]] - packed[rows], lengths[rows])
        neighbours = graph.ids[np.arange(links.start, links.stop) + jumps]
        is_ghost = neighbours >= graph.count
        ghosts = graph.halo.ghosts[neighbours[is_ghost] - graph.count]
        neighbours += np.uint32(owners.start)
        neighbours[is_ghost] = ghosts
        route = Route(graph.comm, owners.rank_of(neighbours))
        reached = route.send(neighbours) - np.uint32(owners.start)
        by = route.send(np.repeat(visits[level[rows]], lengths[rows]))
        found.append(np.unique(reached[parents[reached] == _UNSEEN]))
        np.minimum.at(parents, reached, by)
    return np.concatenate(found)


def _search(graph: Adjacency, is_root: Flags) -> tuple[Longs, Longs]:
    """When each node is visited, and its depth. Siblings go by rising degree."""
    visits, depths = np.zeros((2, len(is_root)), np.int64)
    parents, level = np.where(is_root, 0, _UNSEEN), np.flatnonzero(is_root)
    degrees, visited, depth = graph.lengths(), 0, 0
    while visited < graph.owners.total:
        progress(f"searching, {visited / graph.owners.total:.0%}")
        key = parents[level] << 32 | degrees[level]
        sorting = Sorting(graph.comm, [key, level + graph.owners.start])
        visits[level], depths[level] = visited + sorting.positions().astype(np.int64), depth
        visited, depth = visited + sorting.owners.total, depth + 1
        level = _children(graph, level, visits, parents)
    return visits, depths


def cuthill_mckee_visits(graph: Adjacency, components: Indices) -> Longs:
    """Collective. Numbers that put each component in Cuthill-McKee order.

    The search starts far out: at a deepest node of a first search, from a node of least degree.
    """
    degrees = graph.lengths().astype(np.int64)
    _, depths = _search(graph, _firsts(graph, components, degrees))
    return _search(graph, _firsts(graph, components, degrees - (depths << 32)))[0]
