"""Connected components."""

import itertools
from dataclasses import dataclass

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


def component_labels(graph: Adjacency) -> Indices:
    """Collective. For each of this rank's nodes, the lowest global id in its component."""
    # The lists of one side hold every edge of a bipartite graph.
    roots = _local_roots(graph.offsets[: graph.sides[0].stop + 1], graph.ids, graph.halo.size)
    if graph.comm.size == 1:
        return roots
    labels = np.append(graph.owners.ids(), graph.halo.ghosts)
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


@dataclass(frozen=True)
class Components:
    """Each component is kept by the rank that owns its lowest node. Collective throughout."""

    _route: Route
    _local: Array  # each node's index among the components that this rank meets
    _kept: Array  # for each of those that arrive here, its index among the ones kept here
    count: int  # of the components kept here

    @classmethod
    def of(cls, owners: Ownership, labels: Indices) -> "Components":
        distinct, local = np.unique(labels, return_inverse=True)
        route = Route(owners.comm, owners.rank_of(distinct))
        kept, arrived = np.unique(route.send(distinct), return_inverse=True)
        return cls(route, local, arrived, len(kept))

    def sums(self, values: Array) -> Array:
        """For each component kept here, the sum of its nodes' values."""
        partial, whole = (
            np.zeros(len(self._route.order), values.dtype),
            np.zeros(self.count, values.dtype),
        )
        np.add.at(partial, self._local, values)
        np.add.at(whole, self._kept, self._route.send(partial))
        return whole

    def by_node(self, values: Array) -> Array:
        """For each of this rank's nodes, the value that its component's keeper gives."""
        return self._route.reply(values[self._kept])[self._local]
