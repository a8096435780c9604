"""Connected components."""

from functools import cached_property

import numpy as np

from spectra.compiled import Array, Flags, Indices, helper, kernel
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import anywhere
from spectra.parallel.exchange import Route, fetch
from spectra.parallel.ownership import Ownership


@helper
def _find(parents: Indices, node: int) -> np.uint32:
    at = np.uint32(node)
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


@kernel
def _local_roots(offsets: Indices, ids: Indices, size: int) -> Indices:
    """For each of `size` nodes, the lowest one that these lists connect it to."""
    parents = np.empty(size, np.uint32)
    for node in range(size):
        parents[node] = node
    for node in range(len(offsets) - 1):
        root = _find(parents, node)
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            if parents[ids[k]] != root:
                other = _find(parents, ids[k])
                root, higher = min(root, other), max(root, other)
                parents[higher] = parents[ids[k]] = root
    for node in range(size):
        parents[node] = parents[parents[node]]
    return parents


def _distinct_pairs(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """The higher and the lower of each pair that differs, without repeats."""
    pairs = np.maximum(first, second).astype(np.int64) << 32 | np.minimum(first, second)
    pairs = np.sort(pairs[first != second])
    pairs = np.append(pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]])
    return (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)


def _hook(owners: Ownership, labels: Indices, higher: Indices, lower: Indices) -> Array:
    """Point each higher end at its lowest partner, and then at the end of those pointers.

    Returns which of this rank's nodes they are.
    """
    route = Route(owners.comm, owners.rank_of(higher))
    ends = route.send(higher) - np.uint32(owners.start)
    partners = route.send(lower)
    np.minimum.at(labels, ends, partners)
    hooked = moving = ends[labels[ends] == partners]
    while anywhere(owners.comm, len(moving) > 0):  # each step doubles the distance covered
        earlier = labels[moving]
        labels[moving] = later = fetch(owners, labels, earlier)
        moving = moving[later != earlier]
    return hooked


def _labels(graph: Adjacency, roots: Indices) -> Indices:
    """For each of this rank's nodes, the lowest global id in its component.

    A ghost joins its root here to its root at home. Every two rounds of hooking at least halve
    the roots that are still joined to others, however long the paths between them.
    """
    if graph.comm.size == 1:
        return roots
    owners, labels, hooked = graph.owners, graph.owners.ids(), []
    here = graph.halo.global_ids().take(roots)
    ends = _distinct_pairs(
        here[graph.count :], graph.halo.extended(here[: graph.count])[graph.count :]
    )
    while anywhere(graph.comm, len(ends[0]) > 0):
        hooked.append(_hook(owners, labels, *ends))
        ends = _distinct_pairs(*np.split(fetch(owners, labels, np.concatenate(ends)), 2))
    for nodes in reversed(hooked[:-1]):
        labels[nodes] = fetch(owners, labels, labels[nodes])
    return labels.take(roots[: graph.count])


class Grouping:
    """Groups of nodes, each with the global id of one member as its label. Collective throughout.

    What is known of a whole group is kept by the rank that owns that member. `roots` say which
    of this rank's nodes are known to be together, by the index of one of them.
    """

    def __init__(self, owners: Ownership, roots: Indices, labels: Indices) -> None:
        self.owners, self._roots, self.labels = owners, roots, labels

    @cached_property
    def _keepers(self) -> tuple[Array, Route, Array, int]:
        """Each node's piece, the way to the pieces' keepers, their index there, and the count."""
        owners = self.owners
        firsts = np.flatnonzero(self._roots == np.arange(owners.count, dtype=np.uint32))
        labels, numbers = self.labels[firsts], np.empty(owners.count, np.int64)
        route = Route(owners.comm, owners.rank_of(labels))
        numbers[firsts] = np.arange(len(firsts))
        pieces, kept = numbers.take(self._roots), np.flatnonzero(self.labels == owners.ids())
        numbers[kept] = np.arange(len(kept))
        return pieces, route, numbers.take(route.send(labels) - np.uint32(owners.start)), len(kept)

    def _combined(self, combine: np.ufunc, neutral: int, values: Array) -> Array:
        pieces, route, arrivals, count = self._keepers
        partial, whole = (np.full(n, neutral, values.dtype) for n in (len(route.order), count))
        combine.at(partial, pieces, values)
        combine.at(whole, arrivals, route.send(partial))
        return whole

    def sums(self, values: Array) -> Array:
        """For each group kept here, the sum of its nodes' values."""
        return self._combined(np.add, 0, values)

    def least(self, values: Array) -> Array:
        """For each group kept here, the least of its nodes' integers."""
        return self._combined(np.minimum, np.iinfo(values.dtype).max, values)

    def sizes(self) -> Array:
        """Of the groups kept here."""
        return self.sums(np.ones(self.owners.count, np.int64))

    def by_node(self, values: Array) -> Array:
        """For each of this rank's nodes, the value that its group's keeper gives."""
        pieces, route, arrivals, _ = self._keepers
        return route.reply(values[arrivals])[pieces]

    def firsts(self, key: Array, ties: Indices) -> Flags:
        """Which node of each group has the least signed 32-bit `key`, and then the least `ties`."""
        packed = np.left_shift(key, 32, dtype=np.int64)
        packed |= ties
        return packed == self.by_node(self.least(packed))


class Components(Grouping):
    """Labelled by their lowest global id. An edge need only be listed at one of its ends."""

    def __init__(self, graph: Adjacency) -> None:
        # The lists of one side hold every edge of a bipartite graph.
        roots = _local_roots(graph.offsets[: graph.sides[0].stop + 1], graph.ids, graph.halo.size)
        super().__init__(graph.owners, roots[: graph.count], _labels(graph, roots))

    def are_one(self) -> bool:
        return not anywhere(self.owners.comm, self.labels.any())
