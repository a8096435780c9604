"""Connected components."""

import itertools
from functools import cached_property

import numpy as np
from mpi4py import MPI

from spectra.compiled import Array, Indices, Out, helper, kernel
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


class Components:
    """Collective throughout. `labels` name each node's component by its lowest global id.

    What is known of a whole component is kept by the rank that owns that node.
    """

    def __init__(self, graph: Adjacency) -> None:
        # The lists of one side hold every edge of a bipartite graph.
        roots = _local_roots(graph.offsets[: graph.sides[0].stop + 1], graph.ids, graph.halo.size)
        self.labels = _labels(graph, roots)
        self._owners, self._roots = graph.owners, roots[: graph.count]

    def are_one(self) -> bool:
        return not anywhere(self._owners.comm, self.labels.any())

    @cached_property
    def _keepers(self) -> tuple[Array, Route, Array, int]:
        """Each node's piece, the way to the pieces' keepers, their index there, and the count."""
        is_root = self._roots == np.arange(len(self._roots))
        labels = self.labels[is_root]
        route = Route(self._owners.comm, self._owners.rank_of(labels))
        kept, arrivals = np.unique(route.send(labels), return_inverse=True)
        return (is_root.cumsum() - 1).take(self._roots), route, arrivals, len(kept)

    def sums(self, values: Array) -> Array:
        """For each component kept here, the sum of its nodes' values."""
        pieces, route, arrivals, count = self._keepers
        partial, whole = np.zeros(len(route.order), values.dtype), np.zeros(count, values.dtype)
        np.add.at(partial, pieces, values)
        np.add.at(whole, arrivals, route.send(partial))
        return whole

    def by_node(self, values: Array) -> Array:
        """For each of this rank's nodes, the value that its component's keeper gives."""
        pieces, route, arrivals, _ = self._keepers
        return route.reply(values[arrivals])[pieces]
