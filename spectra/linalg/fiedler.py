"""Fiedler vectors: the lowest solutions of (D - A) x = lambda W x after the constant one.

W is D for the normalized Laplacian and I for the combinatorial one. LAPACK and SLEPc see the
symmetric form, in v = sqrt(W) x, whose first solution is known: sqrt(W) itself.
"""

import math
from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, kernel
from spectra.graph.identities import draws
from spectra.linalg import eigen
from spectra.linalg.lanczos import Pencil, rough_pair
from spectra.linalg.laplacian import Laplacian, Product
from spectra.linalg.petsc_options import given_options
from spectra.parallel.agree import reduced, totals
from spectra.parallel.gathering import everywhere
from spectra.parallel.ownership import Ownership

Solution = tuple[float, Doubles]
DENSE_SIZE = 64  # up to here LAPACK is faster than setting up SLEPc
_ROUGH_DENSE_SIZE = 16  # and than a few steps from a hint
_ROUGH = 0.01  # from this tolerance up, a few plain Lanczos steps will do
_FEWEST_STEPS, _FEWEST_FROM_A_HINT = 5, 3
_FEW_UNKNOWNS = 2000  # one more step from a hint then costs next to nothing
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


class _Whole:
    """The eigenproblem on all nodes."""

    def __init__(self, laplacian: Laplacian) -> None:
        self.laplacian, self.graph = laplacian, laplacian.graph
        comm, self.x = self.graph.comm, np.zeros(self.graph.halo.size)
        self.nodes, size, adjacent = self._unknowns()
        degrees = laplacian.degrees[self.nodes]
        masses = degrees if laplacian.normalized else np.ones(len(degrees))
        entries, mass = totals(comm, len(self.graph.ids), np.add.reduce(masses))
        self.pencil = Pencil(
            comm, size, entries, mass, masses, degrees, self.x[self.nodes], adjacent
        )

    def _unknowns(self) -> tuple[slice, int, Product]:
        """Which of this rank's nodes, how many in all, and their part of A x."""
        graph = self.graph
        products = [self.laplacian.product(side, self.x) for side in range(len(graph.sides))]

        def adjacent(result: Doubles) -> None:
            for product, nodes in zip(products, graph.sides, strict=True):
                product(result[nodes])

        return slice(0, graph.count), graph.owners.total, adjacent

    def _solution(self, value: float, x: Doubles, _: Doubles | None = None) -> Solution | None:
        return value, x

    @cached_property
    def _owners(self) -> Ownership:
        return Ownership.of_counts(self.graph.comm, len(self.pencil.x))

    @cached_property
    def _roots(self) -> Doubles:
        return np.sqrt(self.pencil.masses)

    def _apply(self, diagonal: Doubles, v: Doubles, result: Doubles) -> None:
        """The symmetric form, with this diagonal."""
        np.divide(v, self._roots, self.pencil.x)
        self.pencil.adjacent(result)
        result /= self._roots
        np.subtract(diagonal * v, result, result)

    def _everywhere(self, values: Array) -> Array:
        return values if self.graph.comm.size == 1 else everywhere(self.graph.comm, values)

    def _places(self) -> Indices:
        places = np.zeros(self.graph.count, np.uint32)
        places[self.nodes] = self._owners.ids()
        return self.graph.halo.extended(places)

    def _dense_adjacent(self) -> Array:
        graph, size = self.graph, self.pencil.size
        matrix = np.zeros((size, size))
        rows = np.repeat(self._owners.ids(), graph.lengths())
        matrix[rows, self._places()[graph.ids]] = 1 if graph.weights is None else graph.weights
        return reduced(graph.comm, matrix)

    def _matrix(self, roots: Doubles) -> Array:
        size, diagonal = len(roots), self.pencil.degrees / self.pencil.masses
        if self.laplacian.background is None:
            matrix = self._dense_adjacent() / -roots / roots[:, None]
            matrix.ravel()[:: size + 1] += self._everywhere(diagonal)
            return matrix
        units = np.eye(size)[:, self._owners.start : self._owners.stop]
        rows = np.empty(units.shape)
        for unit, row in zip(units, rows, strict=True):
            self._apply(diagonal, unit, row)
        return self._everywhere(rows.T)

    def _dense(self, identities: Hashes, count: int) -> eigen.Eigenpairs:
        mine = slice(self._owners.start, self._owners.stop)
        names, roots = self._everywhere(identities), self._everywhere(self._roots)
        pairs = eigen.dense(self._matrix(roots), lambda k: draws(names, k) * roots, count)
        vectors = (v[mine] / self._roots for v in pairs.vectors)
        return _pairs_of(map(self._solution, pairs.values, vectors))

    def _shift(self, tol: float) -> float:
        """The tolerance is relative to the eigenvalue. The shift keeps it from shrinking without
        end where many are near 0, and any blend of their vectors cuts as well as the first.
        """
        shift, pencil = min(_SHIFT, _MOST_SLACK / tol), self.pencil
        if self.laplacian.normalized:
            return shift
        # The harmonic mean of the degrees is the scale of the combinatorial Laplacian's low end.
        return shift * pencil.size / totals(pencil.comm, (1 / pencil.degrees).sum())[0]

    def _ceiling(self) -> float | None:
        """Of the values, if it is known and near."""
        return 2 / len(self.graph.sides) if self.laplacian.normalized else None

    def _start(self, identities: Hashes, hint: Array | None) -> Doubles:
        start = draws(identities, 0)
        if hint is not None:
            x = hint[self.nodes].astype(np.float64)
            x *= _TRUST / (self.pencil.centre(x) / math.sqrt(self.pencil.mass) + 1)
            start += x
        return start

    def _by_slepc(
        self, identities: Hashes, start: Doubles, count: int, tol: float
    ) -> eigen.Eigenpairs:
        roots, shift = self._roots, self._shift(tol)
        diagonal = self.pencil.degrees / self.pencil.masses + shift
        if count > 1:  # rounding would pick among a repeated eigenvalue's vectors, so part them
            diagonal += _PARTING * tol * shift * draws(identities, 1)
        apply = partial(self._apply, diagonal)
        pairs = eigen.lanczos(self._owners, apply, roots, start * roots, count, tol)
        values, vectors = (value - shift for value in pairs.values), pairs.vectors
        return _pairs_of(map(self._solution, values, (v / roots for v in vectors)), pairs.converged)

    def solve(
        self, identities: Hashes, count: int, tol: float, hint: Array | None, is_tuned: bool
    ) -> eigen.Eigenpairs:
        identities, is_rough = identities[self.nodes], count == 1 and tol >= _ROUGH and not is_tuned
        dense_size = _ROUGH_DENSE_SIZE if is_rough and hint is not None else DENSE_SIZE
        if self.pencil.size <= max(dense_size, 4 * count):
            return self._dense(identities, count)
        start = self._start(identities, hint)
        if is_rough:
            hinted = _FEWEST_FROM_A_HINT + (self.pencil.size <= _FEW_UNKNOWNS)
            fewest = _FEWEST_STEPS if hint is None else hinted
            value, start, residual, converged = rough_pair(
                self.pencil, start, tol, self._shift(tol), fewest, self._ceiling()
            )
            if converged:
                return _pairs_of([self._solution(value, start, residual)])
        return self._by_slepc(identities, start, count, tol)


class _TwoSided(_Whole):
    """The normalized problem of a bipartite graph, on its smaller side alone.

    With N = D1^-1/2 A D2^-1/2, that is I - N^T N, whose eigenvalues are 1 - sigma^2.
    """

    def _unknowns(self) -> tuple[slice, int, Product]:
        graph, laplacian, x = self.graph, self.laplacian, self.x
        sizes = totals(graph.comm, *(side.stop - side.start for side in graph.sides))
        smaller = int(sizes[1] < sizes[0])
        self._others = others = graph.sides[1 - smaller]
        self._there, back = laplacian.product(1 - smaller, x), laplacian.product(smaller, x)
        there, means, shares = self._there, x[others], np.reciprocal(laplacian.degrees[others])

        def adjacent(result: Doubles) -> None:
            there(means)
            np.multiply(means, shares, means)
            back(result)

        return graph.sides[smaller], int(sizes[smaller]), adjacent

    def _dense_adjacent(self) -> Array:
        graph, size = self.graph, self.pencil.size
        matrix, factors = np.zeros(size * size), 1 / graph.degrees[self._others]
        offsets = graph.offsets[self._others.start :]
        _add_squares(offsets, graph.ids, graph.weights, factors, self._places(), size, matrix)
        return reduced(graph.comm, matrix).reshape(size, size)

    def _solution(
        self, value: float, x: Doubles, residual: Doubles | None = None
    ) -> Solution | None:
        sigma, pencil = math.sqrt(max(0.0, 1 - value)), self.pencil
        if sigma < _NO_SIGNAL:
            return None
        # One more product, which a known residual saves: nodes with the same neighbours then tie.
        if residual is None:
            pencil.x[:] = x
            pencil.adjacent(residual := np.empty(len(x)))
            residual = sigma**2 * x - residual / pencil.masses
        np.subtract(x, residual / sigma**2, pencil.x)
        self._there(means := self.x[self._others])
        means /= sigma * self.laplacian.degrees[self._others]
        return 1 - sigma, self.x[: self.graph.count].copy()


def has_slepc_options() -> bool:
    return bool(given_options("eps_", "st_", "bv_", "ds_"))


def fiedler(
    laplacian: Laplacian,
    identities: Hashes,
    count: int,
    tol: float,
    hint: Array | None = None,
    is_tuned: bool = False,
) -> eigen.Eigenpairs:
    """Collective. Up to `count` pairs (lambda, x). A star or a biclique has none to cut along.

    A `hint` is any smooth vector of whole numbers, such as a parent graph's own, rounded. Whoever
    has tuned SLEPc, by giving it options, wants no solver that ignores them.
    """
    problem = _TwoSided if laplacian.normalized and len(laplacian.graph.sides) == 2 else _Whole
    pairs = problem(laplacian).solve(identities, count, tol, hint, is_tuned)
    laplacian.destroy()
    return pairs
