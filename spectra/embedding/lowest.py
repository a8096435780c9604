"""The lowest eigenpairs of a Laplacian above 0, by whichever way is fastest for the graph.

They are those of the symmetric form, L = W^-1/2 (D - A) W^-1/2. Lanczos finds largest values, so
it is given 1 / L, or ceiling - L, or the square of 1 - L on one side of a bipartite graph.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from spectra.compiled import Doubles, Indices, Out, kernel
from spectra.embedding.svd import nonzero_triplets
from spectra.embedding.vectors import KnownVectors, require_normalizable
from spectra.errors import NotConvergedError
from spectra.graph.components import Components, Grouping
from spectra.graph.graph import Graph
from spectra.graph.identities import draws, identities_of
from spectra.linalg.factors import factors_if_thin
from spectra.linalg.links import LinkMatrix
from spectra.linalg.operators import NOISE, Operator, Spectrum
from spectra.linalg.spectrum import largest_pairs
from spectra.options.spectral import Decomposition, Embedding
from spectra.parallel.agree import largest, totals
from spectra.parallel.exchange import shift

Solve = Callable[[Doubles], Doubles]  # of (D - A) x = b
_HEADROOM = 1.01  # keeps the highest eigenvalue, turned over, well away from 0
_SOLVE_COST = 200  # of one solve by multigrid, in products
_SOLVED = 1e-13  # of the first residual
_WORST_INVERSE, _BEST_INVERSE = 1e-6, 1e-14  # relative errors of a solve


@kernel
def _combine(sums: Out[Doubles], scales: Doubles, diagonal: Doubles, v: Doubles) -> None:
    for k in range(len(sums)):
        sums[k] = scales[k] * sums[k] + diagonal[k] * v[k]


@kernel
def _outflows(
    offsets: Indices, ids: Indices, weights: Doubles | None, x: Doubles, sums: Out[Doubles]
) -> None:
    """(D - A) x, from the differences along the links, so that no large terms cancel."""
    for node in range(len(sums)):
        total = 0.0
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            step = x[node] - x[ids[k]]
            total += step if weights is None else weights[k] * step
        sums[node] = total


class Problem:
    """With a `background` b, every two nodes are also joined by an edge of weight b[i] + b[j].

    The matrix is symmetric, with a place for every node and an empty diagonal. Collective
    throughout.
    """

    def __init__(self, matrix: LinkMatrix, background: Doubles | None, options: Embedding) -> None:
        self.matrix, self._background, self._options = matrix, background, options
        self._identities = matrix.on_columns(identities_of(matrix.nodes, 0))
        self._start, self.products = partial(draws, self._identities), 0
        self.is_normalized = options.laplacian != "combinatorial"
        ones = np.ones(matrix.columns.count)
        self._degrees = degrees = self._adjacent(ones, ones, np.empty_like(ones))
        # An isolated node weighs 1, so that its coordinates are finite.
        self.masses = np.where(degrees, degrees, 1 / matrix.unit) if self.is_normalized else ones
        require_normalizable(matrix.comm, self.masses, 1e300)
        self.scales = self.masses**-0.5
        self.zeros = KnownVectors(self._components(), self.masses, self._identities)

    def _components(self) -> Grouping:
        if self._background is None:
            return Components(self.matrix.neighbours())
        firsts = np.zeros(self.matrix.columns.count, np.uint32)
        return Grouping(self.matrix.columns, firsts, firsts)

    def _adjacent(self, v: Doubles, scales: Doubles, result: Doubles) -> Doubles:
        self.matrix.multiply(v, scales, result)
        if self._background is not None:
            x = scales * v
            plain, weighted = totals(self.matrix.comm, x.sum(), self._background @ x)
            result += plain * self._background + weighted
        return result

    def _highest(self) -> float:
        """A bound on the eigenvalues of D - A: Collatz and Wielandt's, for D + A."""
        x = np.ones_like(self._degrees)
        for _ in range(4):
            product = self._degrees * x + self.matrix.multiply(x)
            bound = largest(self.matrix.comm, (product / x).max(initial=0)) or 1.0
            x = product / bound + 1e-9
        return bound

    def _solve(self, operator: Operator, count: int) -> Spectrum:
        found = largest_pairs(operator, self._start, count, self._options.tol, self.zeros.listed)
        self.products += operator.products
        return found

    def _by_turning_over(self, count: int, most_products: int) -> Spectrum:
        ceiling = _HEADROOM * (2.0 if self.is_normalized else self._highest())
        diagonal = ceiling - self._degrees / self.masses

        def apply(v: Doubles, result: Doubles) -> None:
            _combine(self._adjacent(v, self.scales, result), self.scales, diagonal, v)
            self.zeros.remove_unlisted(result)

        found = self._solve(Operator(self.matrix.columns, apply, most_products, ceiling), count)
        return found._replace(values=np.maximum(ceiling - found.values, 0))

    def _by_one_side(self, one_way: Graph, count: int, most_products: int) -> Spectrum | None:
        """Half the products, on vectors half as long. It finds only the values below 1."""
        half, owners = LinkMatrix(one_way), self.matrix.nodes.owners
        options = Decomposition(self._options.tol, most_products, count, normalize=True)
        identities = identities_of(half.nodes, 0)
        try:
            values, x, y, error, products = nonzero_triplets(half, identities, options, True)
        except NotConvergedError:  # which all ranks raise together
            half.destroy()
            raise
        half.destroy()
        self.products += products
        if len(values) < count:
            return None
        by_node = (shift(v, half.nodes.owners, owners) for v in (x + y) * 0.5**0.5)
        return Spectrum(1 - values, list(map(self.matrix.on_columns, by_node)), error)

    def _residual(self, rhs: Doubles, v: Doubles) -> Doubles:
        matrix, flows = self.matrix, np.empty_like(v)
        x = matrix.halo.extended(self.scales * v)
        _outflows(matrix.offsets, matrix.ids, matrix.weights, x, flows)
        return rhs - self.scales * flows

    def _inverse(self, solve: Solve, goal: float) -> Operator:
        """L's pseudo-inverse, with as many refinements of a solve as this relative error takes."""

        def solved(rhs: Doubles) -> Doubles:
            return self.zeros.removed(solve(self.zeros.removed(rhs) / self.scales) / self.scales)

        def invert(rhs: Doubles, result: Doubles) -> None:
            result[:] = solved(rhs)
            for _ in range(refinements):
                result += solved(self._residual(rhs, result))

        trial, error, refinements = self._start(0), math.inf, -1
        with np.errstate(all="ignore"):  # a solver that is lost shows in the error
            v = solved(trial)
            while error > goal:
                v += (change := solved(self._residual(trial, v)))
                wrong, whole = totals(self.matrix.comm, change @ change, v @ v)
                if not wrong < whole * (error / 2) ** 2:
                    break
                error, refinements = math.sqrt(wrong / whole), refinements + 1
        most = self._options.max_iterations
        return Operator(self.matrix.columns, invert, most, is_filtered=False, error=error)

    def _by_inverting(self, solve: Solve, count: int) -> Spectrum | None:
        """The lowest values lie far apart in the inverse. If these solves can resolve them."""
        tol, found, to_beat = self._options.tol, None, _WORST_INVERSE
        for goal in (min(tol / 100, _WORST_INVERSE), _BEST_INVERSE):
            if (inverse := self._inverse(solve, goal)).error >= to_beat:
                break
            (values, vectors, error), to_beat = self._solve(inverse, count), inverse.error
            if len(values) < count:  # the others vanish beside the first
                break
            # Deflating the first vector leaves its value times the square of its error.
            if (leak := (inverse.error + NOISE) ** 2 * values[0] / values[-1]) <= tol:
                found = Spectrum(1 / values, vectors, error + float(leak))
                if found.error <= tol:
                    break
        return found

    def _by_factors(self, count: int) -> Spectrum | None:
        # Tying one node of each component to 0 changes a solution only by a constant.
        diagonal = np.where(self._degrees, self._degrees, 1) * (1 + self.zeros.leaders)
        if not (factors := factors_if_thin(self.matrix, diagonal, self.zeros.leaders)):
            return None
        found = self._by_inverting(factors.solve, count)
        factors.destroy()
        return found

    def _by_multigrid(self, count: int) -> Spectrum:
        from spectra.linalg.conjugate import ConjugateGradients, obstacle_to  # these load kernels
        from spectra.linalg.grounded import Grounded
        from spectra.linalg.triangles import split

        matrix, most = self.matrix, self._options.max_iterations
        lists = split(matrix.offsets, matrix.ids, matrix.weights)
        grounded = Grounded(matrix.halo, *lists, ~self.zeros.leaders)
        strength = next((each for each in (2, 1) if not obstacle_to(grounded, each)), 0)
        solver = ConjugateGradients(grounded, strength)

        def solve(rhs: Doubles) -> Doubles:
            attempt = solver.solve(rhs, lambda _: 0.0, _SOLVED, most - solver.iterations)
            if attempt.ran_out:
                raise NotConvergedError(
                    f"{solver.iterations:,} steps of {solver} did not separate the lowest "
                    "eigenvalues; raise --max-iterations"
                )
            return attempt.solution

        found = self._by_inverting(solve, count)
        self.products += solver.iterations
        solver.destroy()
        if not found:
            raise NotConvergedError(
                "the lowest eigenvalues are lost in rounding errors; try --unweighted"
            )
        return found

    def lowest(self, count: int, one_way: Graph | None) -> Spectrum:
        """Ascending values. `one_way` is the same graph, if it is bipartite; it is consumed."""
        most = self._options.max_iterations
        if self._background is not None or not count:  # no solver for L can see a background
            return self._by_turning_over(count, most)
        if found := self._by_factors(count):
            return found
        # Multigrid takes about this long whatever the gaps.
        patience = min(most, 1 + _SOLVE_COST * (3 * count + 30))
        try:
            found = self._by_one_side(one_way, count, patience) if one_way else None
            return found or self._by_turning_over(count, patience)
        except NotConvergedError:
            if patience == most:
                raise
        self.products += patience
        return self._by_multigrid(count)
