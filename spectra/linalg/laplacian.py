"""Fiedler vectors: the lowest solutions of (D - A) x = lambda W x after the constant one.

W is D for the normalized Laplacian and I for the combinatorial one. Solvers see the symmetric
form, in v = sqrt(W) x, whose first solution is known: sqrt(W) itself.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.identities import draws
from spectra.linalg import eigen
from spectra.linalg.checkerboard import Checkerboard
from spectra.linalg.lanczos import rough_pair
from spectra.linalg.products import multiply
from spectra.parallel.agree import reduced, totals
from spectra.parallel.ownership import Ownership

Hint = Callable[[], Doubles]
Solution = tuple[float, Doubles]
DENSE_SIZE = 64  # up to here LAPACK is faster than setting up SLEPc
_ROUGH_DENSE_SIZE = 16  # and than a few steps from a hint
_ROUGH = 0.01  # from this tolerance up, a few plain Lanczos steps will do
_SHIFT = 0.003
_MOST_SLACK = 2e-4  # what the shift may add to the residual, however loose the tolerance
_PARTING = 0.3  # of the least residual that a tolerance allows
_TRUST = 5.0  # in a hint, beside random draws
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


def _pairs_of(solutions: Iterable[Solution | None], converged: bool = True) -> eigen.Eigenpairs:
    found = list(filter(None, solutions))
    return eigen.Eigenpairs([value for value, _ in found], [x for _, x in found], converged)


def _has_slepc_options() -> bool:
    """Whoever gives any wants a solver that heeds them."""
    return any(name.startswith(("eps_", "st_", "bv_", "ds_")) for name in PETSc.Options().getAll())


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
                multiply(offsets, graph.ids, graph.weights, x, product[nodes])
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
        self.scale, self.x = 1 / self.root_mass, np.zeros(self.graph.halo.size)
        self.unknowns = self.x[self.nodes]

    def _unknowns(self) -> tuple[slice, Ownership]:
        return slice(0, self.graph.count), self.graph.owners

    def _adjacent(self) -> Doubles:
        """A x, on the unknowns."""
        product = np.empty(self.graph.count)
        self.laplacian.multiply(self.x, product, *range(len(self.graph.sides)))
        return product

    def _solution(self, value: float, v: Doubles, _: Doubles | None = None) -> Solution | None:
        return value, v * self.scale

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
            self._apply(self.diagonal, unit, row)
        return self._everywhere(rows.T)

    def _apply(self, diagonal: Doubles | float, v: Doubles, result: Doubles) -> None:
        np.multiply(v, self.scale, self.unknowns)
        np.multiply(self._adjacent(), self.scale, result)
        np.subtract(diagonal * v, result, result)

    def _low_degree(self) -> float:
        """The harmonic mean, which is the scale of the combinatorial Laplacian's low end."""
        return self.owners.total / totals(self.graph.comm, (1 / self.laplacian.degrees).sum())[0]

    def _start(self, identities: Hashes, hint: Hint | None) -> Doubles:
        start = draws(identities, 0)
        if hint:
            comm, x = self.graph.comm, hint()[self.nodes]
            mass, moment = totals(comm, self.root_mass @ self.root_mass, self.root_mass**2 @ x)
            x = (x - moment / mass) * self.root_mass
            spread = math.sqrt(totals(comm, x @ x)[0] / mass) + 1
            return start * self.root_mass + x * (_TRUST / spread)
        return start * self.root_mass

    def _dense(self, identities: Hashes, count: int) -> eigen.Eigenpairs:
        mine = slice(self.owners.start, self.owners.stop)
        names, roots = self._everywhere(identities), self._everywhere(self.root_mass)
        values, vectors, _ = eigen.dense(self._matrix(), lambda k: draws(names, k) * roots, count)
        return _pairs_of(map(self._solution, values, (v[mine] for v in vectors)))

    def solve(
        self, identities: Hashes, count: int, tol: float, hint: Hint | None
    ) -> eigen.Eigenpairs:
        owners, identities = self.owners, identities[self.nodes]
        is_rough = count == 1 and tol >= _ROUGH and not _has_slepc_options()
        dense_size = _ROUGH_DENSE_SIZE if is_rough and hint else DENSE_SIZE
        if owners.total <= max(dense_size, 4 * count):
            return self._dense(identities, count)
        # The tolerance is relative to the eigenvalue. The shift keeps it from shrinking without end
        # where many are near 0, and any blend of their vectors cuts as well as the first.
        shift = min(_SHIFT, _MOST_SLACK / tol)
        shift *= 1.0 if self.laplacian.normalized else self._low_degree()
        diagonal = self.diagonal + shift
        if count > 1:  # rounding would pick among a repeated eigenvalue's vectors, so part them
            diagonal = diagonal + _PARTING * tol * shift * draws(identities, 1)
        apply, start = partial(self._apply, diagonal), self._start(identities, hint)
        if is_rough:
            rough = rough_pair(owners.comm, owners.total, apply, self.root_mass, start, tol)
            if rough.converged:
                return _pairs_of(
                    [self._solution(rough.value - shift, rough.vector, rough.residual)]
                )
            start = rough.vector
        values, vectors, converged = eigen.lanczos(owners, apply, self.root_mass, start, count, tol)
        return _pairs_of(map(self._solution, (v - shift for v in values), vectors), converged)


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

    def _average(self) -> None:
        """The larger side takes its neighbours' means."""
        self.laplacian.multiply(self.x, self.x, 1 - self.smaller)
        self.x[self.others] /= self.laplacian.degrees[self.others]

    def _adjacent(self) -> Doubles:
        self._average()
        self.laplacian.multiply(self.x, self.x, self.smaller)
        return self.unknowns

    def _dense_adjacent(self) -> Array:
        graph, size = self.graph, self.owners.total
        matrix, factors = np.zeros(size * size), 1 / graph.degrees[self.others]
        offsets = graph.offsets[self.others.start :]
        _add_squares(offsets, graph.ids, graph.weights, factors, self._places(), size, matrix)
        return reduced(graph.comm, matrix).reshape(size, size)

    def _solution(
        self, value: float, v: Doubles, residual: Doubles | None = None
    ) -> Solution | None:
        sigma = math.sqrt(max(0.0, 1 - value))
        if sigma < _NO_SIGNAL:
            return None
        # One more product, which a known residual saves: nodes with the same neighbours then tie.
        self.unknowns[:] = self.scale * (v if residual is None else v - residual / sigma**2)
        if residual is None:
            self._adjacent()[:] *= (self.scale / sigma) ** 2
        self._average()
        self.x[self.others] /= sigma
        return 1 - sigma, self.x[: self.graph.count].copy()
