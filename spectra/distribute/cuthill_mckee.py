"""The Cuthill-McKee order, by a breadth-first search of all components at once.

A level that several ranks share takes a distributed sort. While one rank holds a whole level, it
goes on alone; a deep graph is rearranged by depth, if need be, so that this is the usual case.
"""

import numpy as np

from spectra.compiled import Array, Flags, Indices, Longs, Out, helper, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Grouping
from spectra.graph.rounds import Rounds, Waves
from spectra.graph.searching import UNREACHED, distances
from spectra.parallel.agree import Comm
from spectra.parallel.columns import lexical_order
from spectra.parallel.exchange import inverse
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import progress

_NARROW = 1 << 11  # nodes: a level that every rank can sort sooner than they could share the work


@helper
def _shell_sort(nodes: Indices, start: int, stop: int, keys: Longs) -> None:
    gap = stop - start
    while gap > 1:
        gap = gap // 3 | 1
        for k in range(start + gap, stop):
            node = nodes[k]
            while k - gap >= start and keys[nodes[k - gap]] > keys[node]:
                nodes[k] = nodes[k - gap]
                k -= gap
            nodes[k] = node


@kernel
def _visit(
    offsets: Indices,
    ids: Indices,
    seniority: Longs,
    stop: int,
    is_alone: bool,
    queue: Out[Indices],
    visits: Out[Longs],
    parents: Out[Longs],
) -> tuple[int, int]:
    """Give the unseen neighbours of the level `queue[:stop]` the first visit that reaches them.

    A rank that is alone also visits those, and so on, until it meets an unseen ghost. Returns where
    the last of these levels starts and ends in the queue.
    """
    head, tail, first = 0, stop, visits[queue[0]]
    while True:
        node, eldest = queue[head], tail
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            if parents[ids[k]] == UNREACHED:
                parents[ids[k]], queue[tail] = visits[node], ids[k]
                is_alone &= ids[k] < len(visits)
                tail += 1
        if is_alone:
            _shell_sort(queue, eldest, tail, seniority)
        head += 1
        if head == stop:
            if not is_alone or tail == stop:
                return stop, tail
            for place in range(stop, tail):
                visits[queue[place]] = first + place
            stop = tail


def _places(comm: Comm, shares: Ownership, keys: list[Array]) -> Indices:
    """Where this rank's nodes come in their level."""
    if shares.total in np.diff(shares.bounds):
        return inverse(lexical_order(keys))
    if shares.total > _NARROW:
        return Sorting(comm, keys).positions()
    everyone = np.empty((shares.total, 2), np.int64)
    comm.Allgatherv(np.column_stack(keys), [everyone, 2 * np.diff(shares.bounds)])
    return inverse(np.lexsort(everyone.T[::-1]))[shares.start : shares.stop]


def _visits(rounds: Rounds, is_root: Flags, seniority: Longs) -> Longs:
    """When each node is visited. The children of one parent go by `seniority`."""
    graph, comm = rounds.graph, rounds.graph.comm
    visits, parents = np.zeros(graph.count, np.int64), np.full(graph.halo.size, UNREACHED)
    queue, level, visited = np.empty(graph.halo.size, np.uint32), np.flatnonzero(is_root), 0
    parents[level] = 0
    while (shares := Ownership.of_counts(comm, len(level))).total:
        progress(f"searching, {visited / graph.owners.total:.0%}")
        places = _places(comm, shares, [parents[level], seniority[level]]).astype(np.int64)
        visits[level], queue[: len(level)] = visited + places, level[places.argsort()]
        start = stop = 0
        if len(level):
            lists, is_alone = (graph.offsets, graph.ids), len(level) == shares.total
            start, stop = _visit(*lists, seniority, len(level), is_alone, queue, visits, parents)
        found = queue[start:stop]
        is_ghost = found >= graph.count
        # The status carries the count of visits, of which a rank that went on alone has the most.
        nodes, offers, status = rounds.post(found[is_ghost], parents, -max(start, shares.total))
        is_new = parents[nodes] == UNREACHED
        level = np.append(found[~is_ghost], np.unique(nodes[is_new]))
        np.minimum.at(parents, nodes, offers)
        visited -= status
    return visits


def cuthill_mckee_visits(graph: Adjacency, components: Grouping, ties: Indices) -> Longs:
    """Collective. Numbers that put each component in Cuthill-McKee order.

    The search starts far out: at a deepest node of a first search, from a node of least degree.
    Wherever degrees are equal, the lowest of `ties` comes first.
    """
    degrees, waves = graph.lengths(), Waves(graph)
    depths = waves.run(distances, components.firsts(degrees, ties))
    is_deepest = -depths == components.by_node(components.least(-depths))
    is_root = components.firsts(np.where(is_deepest, degrees, 2**31 - 1), ties)

    def by_depth() -> Indices:
        return Sorting(graph.comm, [waves.run(distances, is_root) << 32 | ties]).positions()

    levels = Waves(graph, by_depth)
    visits = levels.run(_visits, is_root, degrees.astype(np.int64) << 32 | ties)
    levels.destroy()
    waves.destroy()
    return visits
