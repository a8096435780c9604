"""Laplacian coordinates: the lowest solutions of (D - A) x = lambda W x after the constant one.

W is D for the normalized and directed Laplacians, and I for the combinatorial one. Solvers see
the symmetric form, in v = sqrt(W) x, upside down: ceiling - L.
"""

from functools import partial

import numpy as np

from spectra.compiled import Array, Doubles, Hashes, Out, kernel
from spectra.embedding.vectors import Pieces, Vectors, signs
from spectra.errors import NotConvergedError
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Components
from spectra.graph.identities import draws, identities_of
from spectra.linalg.links import LinkMatrix
from spectra.linalg.spectrum import Operator, Spectrum, Starts, largest_pairs
from spectra.options import require
from spectra.options.spectral import Embedding
from spectra.parallel.agree import anywhere, largest, totals
from spectra.parallel.stages import counted, note

_HEADROOM = 1.01  # keeps the highest eigenvalue, turned over, well away from 0
_SOLVE_COST = 200  # of one solve by multigrid, in products
_SOLVED = 1e-13  # of the first residual


@kernel
def _combine(sums: Out[Doubles], scales: Doubles, diagonal: Doubles, v: Doubles) -> None:
    for k in range(len(sums)):
        sums[k] = scales[k] * sums[k] + diagonal[k] * v[k]


class _Problem:
    """With a `background` b, every two nodes are also joined by an edge of weight b[i] + b[j]."""

    def __init__(self, matrix: LinkMatrix, normalized: bool, background: Doubles | None) -> None:
        self.matrix, self.background = matrix, background
        ones = np.ones(matrix.columns.count)
        self.degrees = degrees = self._adjacent(ones, ones, np.empty_like(ones))
        # An isolated node weighs 1, so that its coordinates are finite.
        self.masses = np.where(degrees > 0, degrees, 1 / matrix.unit) if normalized else ones
        require(
            not anywhere(matrix.comm, not ((self.masses > 1e-300) & (self.masses < 1e300)).all()),
            "the weights span too many powers of ten to be normalized; try --unweighted",
        )
        self.scales = self.masses**-0.5
        self.ceiling = _HEADROOM * (2.0 if normalized else self._highest())
        self._diagonal = self.ceiling - degrees / self.masses

    def _adjacent(self, v: Doubles, scales: Doubles, result: Doubles) -> Doubles:
        self.matrix.multiply(v, scales, result)
        if self.background is not None:
            x = scales * v
            plain, weighted = totals(self.matrix.comm, x.sum(), self.background @ x)
            result += plain * self.background + weighted
        return result

    def _highest(self) -> float:
        """A bound on the eigenvalues of D - A: Collatz and Wielandt's, for D + A."""
        x = np.ones_like(self.degrees)
        for _ in range(4):
            product = self.degrees * x + self.matrix.multiply(x)
            bound = largest(self.matrix.comm, (product / x).max(initial=0)) or 1.0
            x = product / bound + 1e-9
        return bound

    def apply(self, v: Doubles, result: Doubles) -> None:
        _combine(self._adjacent(v, self.scales, result), self.scales, self._diagonal, v)

    def pieces(self, identities: Hashes) -> Pieces:
        matrix = self.matrix
        graph = Adjacency(matrix.halo, matrix.offsets, matrix.ids, None)
        return Pieces(Components(graph), self.masses, identities)


def _null_vectors(problem: _Problem, pieces: Pieces | None, count: int) -> Array:
    """The constant solution, and then `count` that each set one component against the smaller."""
    comm, rest = problem.matrix.comm, np.sqrt(problem.masses)
    vectors = [rest / totals(comm, rest @ rest)[0] ** 0.5]
    for piece in pieces.largest(count) if pieces and count else ():
        own, rest = rest * (piece > 0), rest * (piece == 0)
        inside, outside = np.sqrt(totals(comm, own @ own, rest @ rest))
        vectors.append(
            (own / inside * outside - rest / outside * inside) / np.hypot(inside, outside)
        )
    return np.array(vectors)


def _by_inverting(
    problem: _Problem, pieces: Pieces, known: Array, start: Starts, count: int, options: Embedding
) -> tuple[Spectrum, int]:
    """Lanczos on the Laplacian's pseudo-inverse, in which the lowest values lie far apart."""
    from spectra.linalg.conjugate import ConjugateGradients, obstacle_to  # these load kernels
    from spectra.linalg.grounded import Grounded
    from spectra.linalg.triangles import split

    matrix = problem.matrix
    lists = split(matrix.offsets, matrix.ids, matrix.weights)
    grounded = Grounded(matrix.halo, *lists, ~pieces.leaders())
    strength = next((each for each in (2, 1) if not obstacle_to(grounded, each)), 0)
    solver = ConjugateGradients(grounded, strength)

    def invert(v: Doubles, result: Doubles) -> None:
        rhs = (v - pieces.project(v)) / problem.scales
        attempt = solver.solve(
            rhs, lambda _: 0.0, _SOLVED, options.max_iterations - solver.iterations
        )
        if attempt.ran_out:
            raise NotConvergedError(
                f"{solver.iterations:,} steps of {solver} did not separate the lowest "
                "eigenvalues; raise --max-iterations"
            )
        np.divide(attempt.solution, problem.scales, out=result)
        result -= pieces.project(result)

    operator = Operator(
        matrix.columns, invert, options.max_iterations, is_filtered=False, precision=1e-9
    )
    found = largest_pairs(operator, start, count, options.tol, known)
    solver.destroy()
    return Spectrum(
        1 / found.values, found.vectors, max(found.error, operator.precision)
    ), solver.iterations


def _lowest(
    problem: _Problem, pieces: Pieces | None, known: Array, start: Starts, options: Embedding
) -> tuple[Spectrum, int]:
    """The pairs that follow the `known` ones or, if zeros are skipped, the components'."""
    count = options.dimensions - (0 if options.skip_zeros else len(known) - 1)

    def apply(v: Doubles, result: Doubles) -> None:
        problem.apply(v, result)
        if pieces and pieces.count > len(known):
            result -= problem.ceiling * pieces.project(v)

    # Multigrid takes about this long whatever the gaps. It cannot see a background.
    patience = _SOLVE_COST * (3 * count + 30) if pieces else options.max_iterations
    most = min(patience, options.max_iterations)
    operator = Operator(problem.matrix.columns, apply, most, problem.ceiling)
    try:
        found = largest_pairs(operator, start, count, options.tol, known)
    except NotConvergedError:
        if not pieces or operator.products >= options.max_iterations:
            raise
        found, cycles = _by_inverting(problem, pieces, known, start, count, options)
        return found, operator.products + cycles
    return found._replace(values=np.maximum(problem.ceiling - found.values, 0)), operator.products


def coordinates(matrix: LinkMatrix, background: Doubles | None, options: Embedding) -> Vectors:
    """Collective. The matrix is symmetric, with a place for every node and an empty diagonal."""
    count, normalized = options.dimensions, options.laplacian != "combinatorial"
    identities = matrix.on_columns(identities_of(matrix.nodes, 0))
    if background is not None:
        background = matrix.on_columns(background) / matrix.unit
    problem = _Problem(matrix, normalized, background)
    pieces = problem.pieces(identities) if background is None else None
    parts = pieces.count if pieces else 1
    zeros = 0 if options.skip_zeros else min(count, parts - 1)
    require(
        count - zeros <= matrix.columns.total - parts,
        f"--dimensions {count}: only {matrix.columns.total - parts:,} eigenvalues are not zero",
    )
    if zeros:
        note(
            f"{counted(parts, 'component')}: the first {counted(zeros, 'coordinate')} can only "
            "tell them apart; --skip-zeros passes over those"
        )
    are_listed = parts <= count + 1 or not options.skip_zeros
    known = _null_vectors(problem, pieces, min(count, parts - 1) if are_listed else 0)
    found, products = _lowest(problem, pieces, known, partial(draws, identities), options)
    values = np.append(np.zeros(zeros), found.values)
    scales = problem.scales
    if background is not None:  # the masses are PageRank scores, once they sum to 1
        scales = scales * totals(matrix.comm, problem.masses.sum())[0] ** 0.5
    elif normalized:
        scales = scales / matrix.unit**0.5
    else:
        values *= matrix.unit
    x = np.array([matrix.from_columns(scales * v) for v in (*known[1 : 1 + zeros], *found.vectors)])
    x *= signs(matrix.comm, x)
    return Vectors(values, x + 0.0, None, found.error, products)
