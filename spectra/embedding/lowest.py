"""The lowest eigenpairs of a Laplacian above 0, by whichever way is fastest for the graph.

They are those of the symmetric form, L = W^-1/2 (D - A) W^-1/2. Lanczos finds largest values, so
it is given 1 / L, or ceiling - L, or the square of 1 - L on one side of a bipartite graph.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from spectra.compiled import Doubles, Out, kernel
from spectra.embedding.svd import nonzero_triplets
from spectra.embedding.vectors import KnownVectors, require_normalizable
from spectra.errors import NotConvergedError
from spectra.graph.components import Components, Grouping
from spectra.graph.graph import Graph
from spectra.graph.identities import draws, identities_of
from spectra.linalg.factors import factors_if_thin
from spectra.linalg.links import LinkMatrix
from spectra.linalg.operators import Operator, Spectrum
from spectra.linalg.spectrum import largest_pairs
from spectra.options.spectral import Decomposition, Embedding
from spectra.parallel.agree import largest, totals
from spectra.parallel.exchange import shift

_HEADROOM = 1.01  # keeps the highest eigenvalue, turned over, well away from 0
_SOLVE_COST = 200  # of one solve by multigrid, in products
_SOLVED = 1e-13  # of the first residual
_WORST_FACTORS = 1e-6  # the relative error of their solves


@kernel
def _combine(sums: Out[Doubles], scales: Doubles, diagonal: Doubles, v: Doubles) -> None:
    for k in range(len(sums)):
        sums[k] = scales[k] * sums[k] + diagonal[k] * v[k]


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

    def _inverse(self, solve: Callable[[Doubles], Doubles]) -> Operator:
        """L's pseudo-inverse, in which the lowest values lie far apart; its error is measured."""

        def invert(v: Doubles, result: Doubles) -> None:
            np.divide(solve(self.zeros.removed(v) / self.scales), self.scales, out=result)
            result[:] = self.zeros.removed(result)

        rhs = self._start(0)
        invert(rhs, v := np.empty_like(rhs))
        x = self.scales * v
        invert(rhs - self.scales * (self._degrees * x - self.matrix.multiply(x)), x)
        wrong, whole = totals(self.matrix.comm, x @ x, v @ v)
        most, error = self._options.max_iterations, math.sqrt(wrong / whole)
        return Operator(self.matrix.columns, invert, most, is_filtered=False, error=error)

    def _by_factors(self, count: int) -> Spectrum | None:
        # Tying one node of each component to 0 changes a solution only by a constant.
        diagonal = np.where(self._degrees, self._degrees, 1) * (1 + self.zeros.leaders)
        if not (factors := factors_if_thin(self.matrix, diagonal, self.zeros.leaders)):
            return None
        inverse = self._inverse(factors.solve)
        found = self._solve(inverse, count) if inverse.error < _WORST_FACTORS else None
        factors.destroy()
        return found and found._replace(values=1 / found.values)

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

        found = self._solve(self._inverse(solve), count)
        self.products += solver.iterations
        solver.destroy()
        return found._replace(values=1 / found.values)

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
