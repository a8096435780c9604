"""Connected components."""

import itertools
from functools import cached_property

import numpy as np
from mpi4py import MPI

from spectra.compiled import Array, Flags, Indices, Out, helper, kernel
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import anywhere
from spectra.parallel.exchange import Route, fetch
from spectra.parallel.ownership import Ownership

_PLAIN_ROUNDS = 4  # enough for most graphs; long chains then get shortcuts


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


@kernel
def _level(roots: Indices, labels: Out[Indices]) -> bool:
    """Give nodes with one root the lowest of their labels. Returns whether any differed."""
    differed = False
    for node in range(len(roots)):
        if labels[node] != labels[roots[node]]:
            differed = True
            labels[roots[node]] = min(labels[roots[node]], labels[node])
    for node in range(len(roots)):
        labels[node] = labels[roots[node]]
    return differed


def _shortcut(owners: Ownership, labels: Indices, earlier: Indices) -> None:
    """Tell each earlier label what replaced it, then let every node take its label's label."""
    changed = np.flatnonzero(labels != earlier)
    route = Route(owners.comm, owners.rank_of(earlier[changed]))
    told = route.send(earlier[changed]) - np.uint32(owners.start)
    np.minimum.at(labels, told, route.send(labels[changed]))
    distinct, inverse = np.unique(labels, return_inverse=True)
    labels[:] = fetch(owners, labels, distinct)[inverse]


def _labels(graph: Adjacency, roots: Indices) -> Indices:
    """For each of this rank's nodes, the lowest global id in its component."""
    if graph.comm.size == 1:
        return roots
    labels = graph.halo.global_ids()
    own = labels[: graph.count]
    for step in itertools.count():
        earlier = own.copy()
        if not anywhere(graph.comm, _level(roots, labels)):
            break
        graph.halo.collect(labels, MPI.MIN)
        if step >= _PLAIN_ROUNDS:
            _shortcut(graph.owners, own, earlier)
        graph.halo.refresh(labels)
    return own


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
        packed = key.astype(np.int64) << 32 | ties
        return packed == self.by_node(self.least(packed))


class Components(Grouping):
    """Labelled by their lowest global id. An edge need only be listed at one of its ends."""

    def __init__(self, graph: Adjacency) -> None:
        # The lists of one side hold every edge of a bipartite graph.
        roots = _local_roots(graph.offsets[: graph.sides[0].stop + 1], graph.ids, graph.halo.size)
        super().__init__(graph.owners, roots[: graph.count], _labels(graph, roots))

    def are_one(self) -> bool:
        return not anywhere(self.owners.comm, self.labels.any())
