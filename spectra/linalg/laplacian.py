"""Fiedler vectors: the lowest solutions of (D - A) x = lambda W x after the constant one.

W is D for the normalized Laplacian and I for the combinatorial one. Solvers see the symmetric
form, in v = sqrt(W) x, whose first solution is known: sqrt(W) itself.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.identities import draws
from spectra.linalg import eigen
from spectra.linalg.checkerboard import Checkerboard
from spectra.linalg.sweeps import multiply_mixed
from spectra.parallel.agree import reduced, totals
from spectra.parallel.ownership import Ownership

Hint = Callable[[], Doubles]
DENSE_SIZE = 64  # up to here LAPACK is faster than setting up SLEPc
_SHIFT = 0.003
_NO_SIGNAL = 1e-7  # a second singular value this small is a zero, rounded


@kernel
def _add_squares(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    factors: Doubles,
    places: Indices,
    size: int,
    matrix: Out[Doubles],
) -> None:
    """matrix += the sum of factor * a a^T over the lists a, their entries put at `places`."""
    for node in range(len(factors)):
        for k in range(offsets[node], offsets[node + 1]):
            row = matrix[places[ids[k]] * size :]
            factor = factors[node] if weights is None else factors[node] * weights[k]
            for other in range(offsets[node], offsets[node + 1]):
                row[places[ids[other]]] += factor if weights is None else factor * weights[other]


@dataclass(frozen=True)
class Laplacian:
    """Of a connected graph. Collective throughout.

    With a `background` b, every two nodes i and j (of different sides, if there are two) are also
    joined by an edge of weight b[i] + b[j]. Regularization and teleportation both take this form.
    """

    graph: Adjacency
    normalized: bool = True
    background: Doubles | None = None

    def _add_background(self, side: int, x: Doubles, product: Doubles) -> None:
        if self.background is not None:
            mine, other = self.graph.sides[side], self.graph.sides[-1 - side]
            plain, weighted = totals(
                self.graph.comm, x[other].sum(), self.background[other] @ x[other]
            )
            product += plain * self.background[mine] + weighted

    @cached_property
    def _boards(self) -> list[Checkerboard]:
        """Each side's lists in the two-dimensional distribution, if that is wanted."""
        graph, boards = self.graph, []
        for side in graph.sides if graph.checkerboard and graph.comm.size > 1 else ():
            offsets = graph.offsets[side.start : side.stop + 1].astype(np.int64)
            entries = slice(offsets[0], offsets[-1])
            weights = None if graph.weights is None else graph.weights[entries].astype(float)
            owners = Ownership.of_counts(graph.comm, side.stop - side.start)
            ids = graph.global_ids()[entries]
            boards.append(Checkerboard(owners, offsets - offsets[0], ids, weights, graph.owners))
        return boards

    def multiply(self, x: Doubles, product: Doubles, *sides: int) -> None:
        """Fill in these sides of product = A x. `x` has room for the ghosts."""
        graph = self.graph
        if not self._boards:
            graph.halo.refresh(x)
        for side in sides:
            nodes = graph.sides[side]
            if self._boards:
                product[nodes] = self._boards[side].multiply(x[: graph.count])
            else:
                offsets = graph.offsets[nodes.start : nodes.stop + 1]
                multiply_mixed(offsets, graph.ids, graph.weights, x, product[nodes])
            self._add_background(side, x, product[nodes])

    @cached_property
    def degrees(self) -> Doubles:
        if self.background is None:
            return self.graph.degrees
        degrees, ones = self.graph.degrees.copy(), np.ones(self.graph.count)
        for side, nodes in enumerate(self.graph.sides):
            self._add_background(side, ones, degrees[nodes])
        return degrees

    def fiedler(
        self, identities: Hashes, count: int, tol: float, hint: Hint | None = None
    ) -> eigen.Eigenpairs:
        """Up to `count` pairs (lambda, x). A star or a biclique has none worth cutting along.

        A `hint` gives any smooth vector of whole numbers, such as a parent graph's own, rounded.
        """
        problem = _TwoSided if self.normalized and len(self.graph.sides) == 2 else _Whole
        pairs = problem(self).solve(identities, count, tol, hint)
        while self._boards:
            self._boards.pop().destroy()
        return pairs


class _Whole:
    """The eigenproblem on all nodes."""

    def __init__(self, laplacian: Laplacian) -> None:
        self.laplacian, self.graph = laplacian, laplacian.graph
        self.nodes, self.owners = self._unknowns()
        degrees = laplacian.degrees[self.nodes]
        self.root_mass = np.sqrt(degrees) if laplacian.normalized else np.ones(len(degrees))
        self.diagonal = 1.0 if laplacian.normalized else degrees
        self.x = np.zeros(self.graph.halo.size)

    def _unknowns(self) -> tuple[slice, Ownership]:
        return slice(0, self.graph.count), self.graph.owners

    def _adjacent(self) -> Doubles:
        """A x, on the unknowns."""
        product = np.empty(self.graph.count)
        self.laplacian.multiply(self.x, product, *range(len(self.graph.sides)))
        return product

    def _solution(self, value: float, v: Doubles) -> tuple[float, Doubles] | None:
        return value, v / self.root_mass

    def _everywhere(self, values: Array) -> Array:
        """All ranks' unknowns, of a problem small enough to be dense."""
        comm = self.graph.comm
        return values if comm.size == 1 else np.concatenate(comm.allgather(values))

    def _places(self) -> Indices:
        places = np.zeros(self.graph.count, np.uint32)
        places[self.nodes] = self.owners.ids()
        return self.graph.halo.extended(places)

    def _dense_adjacent(self) -> Array:
        graph, size = self.graph, self.owners.total
        matrix = np.zeros((size, size))
        rows = np.repeat(self.owners.ids(), graph.lengths())
        matrix[rows, self._places()[graph.ids]] = 1 if graph.weights is None else graph.weights
        return reduced(graph.comm, matrix)

    def _matrix(self) -> Array:
        size = self.owners.total
        if self.laplacian.background is None:
            roots = self._everywhere(self.root_mass)
            matrix = self._dense_adjacent() / -roots / roots[:, None]
            diagonal = 1 if self.laplacian.normalized else self._everywhere(self.laplacian.degrees)
            matrix.ravel()[:: size + 1] += diagonal
            return matrix
        units = np.eye(size)[:, self.owners.start : self.owners.stop]
        rows = np.empty(units.shape)
        for unit, row in zip(units, rows, strict=True):
            self._apply(0.0, unit, row)
        return self._everywhere(rows.T)

    def _apply(self, shift: float, v: Doubles, result: Doubles) -> None:
        np.divide(v, self.root_mass, out=self.x[self.nodes])
        np.divide(self._adjacent(), self.root_mass, out=result)
        np.subtract((self.diagonal + shift) * v, result, out=result)

    def _low_degree(self) -> float:
        """The harmonic mean, which is the scale of the combinatorial Laplacian's low end."""
        return self.owners.total / totals(self.graph.comm, (1 / self.laplacian.degrees).sum())[0]

    def _standardized(self, x: Doubles) -> Doubles:
        comm, masses = self.graph.comm, self.root_mass**2
        mass, moment = totals(comm, masses.sum(), masses @ x)
        x = x - moment / mass
        return x / (math.sqrt(totals(comm, masses @ x**2)[0] / mass) + 1)

    def _pairs(
        self, identities: Hashes, count: int, tol: float, hint: Hint | None
    ) -> eigen.Eigenpairs:
        owners = self.owners
        if owners.total <= max(DENSE_SIZE, 4 * count):
            names, roots = self._everywhere(identities), self._everywhere(self.root_mass)
            values, vectors, _ = eigen.dense(
                self._matrix(), lambda k: draws(names, k) * roots, count
            )
            return eigen.Eigenpairs(values, [v[owners.start : owners.stop] for v in vectors])
        # The tolerance is relative to the eigenvalue. The shift keeps it from shrinking without end
        # where many are near 0, and any blend of their vectors cuts as well as the first.
        shift = _SHIFT * (1.0 if self.laplacian.normalized else self._low_degree())
        start = draws(identities, 0)
        if hint:
            start += self._standardized(hint()[self.nodes])
        start *= self.root_mass
        values, vectors, converged = eigen.lanczos(
            owners, lambda v, out: self._apply(shift, v, out), self.root_mass, start, count, tol
        )
        return eigen.Eigenpairs([value - shift for value in values], vectors, converged)

    def solve(
        self, identities: Hashes, count: int, tol: float, hint: Hint | None
    ) -> eigen.Eigenpairs:
        values, vectors, converged = self._pairs(identities[self.nodes], count, tol, hint)
        solutions = list(filter(None, map(self._solution, values, vectors)))
        return eigen.Eigenpairs([s[0] for s in solutions], [s[1] for s in solutions], converged)


class _TwoSided(_Whole):
    """The normalized problem of a bipartite graph, on its smaller side alone.

    With N = D1^-1/2 A D2^-1/2, that is I - N^T N, whose eigenvalues are 1 - sigma^2.
    """

    def _unknowns(self) -> tuple[slice, Ownership]:
        graph = self.graph
        sides = [Ownership.of_counts(graph.comm, side.stop - side.start) for side in graph.sides]
        self.smaller = int(sides[1].total < sides[0].total)
        self.others = graph.sides[1 - self.smaller]
        return graph.sides[self.smaller], sides[self.smaller]

    def _adjacent(self) -> Doubles:
        """The larger side takes its neighbours' means, and the smaller side sums those."""
        self.laplacian.multiply(self.x, self.x, 1 - self.smaller)
        self.x[self.others] /= self.laplacian.degrees[self.others]
        self.laplacian.multiply(self.x, self.x, self.smaller)
        return self.x[self.nodes]

    def _dense_adjacent(self) -> Array:
        graph, size = self.graph, self.owners.total
        matrix, factors = np.zeros(size * size), 1 / graph.degrees[self.others]
        offsets = graph.offsets[self.others.start :]
        _add_squares(offsets, graph.ids, graph.weights, factors, self._places(), size, matrix)
        return reduced(graph.comm, matrix).reshape(size, size)

    def _solution(self, value: float, v: Doubles) -> tuple[float, Doubles] | None:
        sigma = math.sqrt(max(0.0, 1 - value))
        if sigma < _NO_SIGNAL:
            return None
        # One more product: nodes with the same neighbours then tie, on either side.
        np.divide(v, self.root_mass, out=self.x[self.nodes])
        self._adjacent()[:] /= sigma * self.laplacian.degrees[self.nodes]
        return 1 - sigma, self.x[: self.graph.count] / sigma
