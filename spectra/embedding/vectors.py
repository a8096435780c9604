"""What singular vectors and Laplacian coordinates share. Vectors are rows, cut among the ranks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from spectra.compiled import Array, Doubles, Flags, Hashes
from spectra.graph.components import Grouping
from spectra.options import require
from spectra.parallel.agree import Comm, anywhere, reduced, total

_EQUAL = 1e-6  # extremes this close in size settle no sign
_MOST_LISTED = 4  # components; with more, a projection is faster than their vectors


class Vectors(NamedTuple):
    """`x` is by node, and so is `y`: the right singular vectors, if `x` are the left ones."""

    values: Doubles
    x: Array
    y: Array | None
    error: float
    products: int


def require_normalizable(comm: Comm, sums: Doubles, most: float) -> None:
    """Collective. Each of these sums of weights must lie within a factor of `most` from 1."""
    require(
        not anywhere(comm, not ((1 / most < sums) & (sums < most)).all()),
        "the weights span too many powers of ten to be normalized; try --unweighted",
    )


def signs(comm: Comm, vectors: Array) -> Array:
    """Collective. A column of factors that make each vector's largest entry positive.

    A vector that reaches as far both ways keeps its sign, which the nodes' names gave it.
    """
    extremes = np.array([vectors.max(axis=1, initial=0), -vectors.min(axis=1, initial=0)])
    highest, lowest = reduced(comm, extremes, MPI.MAX)
    return np.where(lowest > (1 + _EQUAL) * highest, -1.0, 1.0)[:, None]


def orthonormal(comm: Comm, vectors: Array) -> Array:
    """Collective. Gram and Schmidt's result, by Cholesky's method, for independent vectors."""
    for _ in range(3):
        products = reduced(comm, vectors @ vectors.T)
        if np.abs(products - np.eye(len(products))).max(initial=0) < 1e-12:
            break
        vectors = np.linalg.inv(np.linalg.cholesky(products)) @ vectors
    return vectors


class KnownVectors:
    """A graph's components, each of which has an eigenvector that needs no solver.

    The vectors cover the first of each rank's nodes, those with `masses`. Collective throughout.
    """

    def __init__(self, components: Grouping, masses: Doubles, identities: Hashes) -> None:
        self._components, self._identities = components, identities
        self._padding = 0, components.owners.count - len(masses)
        self._masses = self._sums(masses)
        self._roots = np.sqrt(masses / self._by_node(self._masses))
        self.count = total(components.owners.comm, len(self._masses))

    def _sums(self, values: Array) -> Array:
        return self._components.sums(np.pad(values, self._padding))

    def _by_node(self, values: Array) -> Array:
        return self._components.by_node(values)[: len(self._identities)]

    def largest(self, count: int) -> Array:
        """The unit vectors of up to `count` components: most nodes first, and then by the names."""
        comm, sizes = self._components.owners.comm, self._components.sizes()
        marks = self._sums(self._identities)
        firsts = np.lexsort((marks, -sizes))[:count].tolist()
        offers = comm.allgather([(-sizes[k], marks[k], comm.rank, k) for k in firsts])
        chosen = sorted(each for offer in offers for each in offer)[:count]
        places = np.full(len(sizes), -1)
        for place, (*_, rank, index) in enumerate(chosen):
            if rank == comm.rank:
                places[index] = place
        return self._roots * (self._by_node(places) == np.arange(len(chosen))[:, None])

    @cached_property
    def leaders(self) -> Flags:
        """One node of each component, chosen by its name."""
        keys = (self._identities >> np.uint64(33)).astype(np.uint32)
        return self._components.firsts(keys, self._components.owners.ids())

    @cached_property
    def listed(self) -> Array:
        """All the vectors if they are few, for a solver to deflate; otherwise none."""
        return self.largest(self.count * (self.count <= _MOST_LISTED))

    def remove_unlisted(self, x: Doubles) -> None:
        if not len(self.listed):
            x -= self._roots * self._by_node(self._sums(self._roots * x))

    def removed(self, x: Doubles) -> Doubles:
        """The part of x at right angles to all the vectors."""
        x = x - reduced(self._components.owners.comm, self.listed @ x) @ self.listed
        self.remove_unlisted(x)
        return x
