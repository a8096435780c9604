"""Known numbers or classes, spread over a graph so that they vary as little as can be.

With the normalized Laplacian, x / sqrt(d) is harmonic in place of x. So every Laplacian comes down
to the same solve.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spectra.compiled import Doubles, Flags, Indices, Longs
from spectra.errors import NotConvergedError
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Components
from spectra.graph.graph import Graph
from spectra.graph.lists import in_lists
from spectra.graph.neighbours import neighbours_of
from spectra.linalg.grounded import Grounded
from spectra.linalg.harmonic import TOO_UNEVEN, HarmonicSolver
from spectra.linalg.traps import find_traps, may_have_traps
from spectra.linalg.triangles import ROUNDING, split
from spectra.options.interpolating import Interpolation
from spectra.parallel.agree import anywhere, largest, smallest, totals

if TYPE_CHECKING:
    from spectra.linalg.elimination import Elimination

_FINEST = 1e-15  # of the bounds that can be proven


class Classified(NamedTuple):
    """Of this rank's nodes."""

    classes: Longs  # -1 where there is no value
    scores: Doubles  # of those classes
    tied: Flags


def _reached(lists: Adjacency, known: Indices) -> Flags:
    components, marks = Components(lists), np.zeros(lists.count, np.int64)
    if components.are_one():
        return np.ones(lists.count, np.bool_)
    marks[known] = 1
    return components.by_node(components.sums(marks)) > 0


class Interpolator:
    """For one set of `known` nodes. Collective throughout; must be destroyed.

    Consumes the graph, which is undirected or has no weights. `background` is as for `Grounded`.
    Nodes get no value if they are not `reached`, or if it is `doubtful`: traps sway it too much.
    """

    def __init__(
        self, graph: Graph, known: Indices, options: Interpolation, background: Doubles | None
    ) -> None:
        self._comm, self._known, self._tol = graph.comm, known, options.tol
        self._limit, self.error_bound = options.max_iterations, 0.0
        has_traps = background is None and may_have_traps(graph.comm, graph.weights)
        self._matrix = matrix = self._matrix_of(graph, options, background)
        self._may_eliminate = True
        self._take(matrix)
        try:
            traps = find_traps(matrix, self._limit) if has_traps else self.doubtful
            if not (anywhere(self._comm, traps.any()) and self._turns_to_elimination()):
                self._iterate_round(traps)
        except NotConvergedError:
            if self._limit or not self._turns_to_elimination():
                raise

    def _take(self, matrix: Grounded) -> None:
        self._held, self._sway = ~matrix.free[self._known], 0.0
        self.doubtful = np.zeros(len(matrix.free), np.bool_)

    def _iterate_round(self, traps: Flags) -> None:
        matrix, has_traps = self._matrix, anywhere(self._comm, traps.any())
        if has_traps:
            self._take(matrix := matrix.but(matrix.free & ~traps, matrix.ties))
        self.solver: HarmonicSolver | Elimination = HarmonicSolver(matrix, self._roots, self._limit)
        if has_traps:
            self._doubt_those_near(traps, self.solver)

    def _turns_to_elimination(self) -> bool:
        """It copes with any weights, but is slow, and only for a small graph."""
        from spectra.linalg.elimination import Elimination  # it has kernels to load, and SciPy

        if not self._may_eliminate:
            return False
        self._may_eliminate, gain = False, 1.0
        if self._roots is not None:
            gain = self._largest(self._roots) * self._largest(1 / self._roots[self._known])
        solver = Elimination(self._matrix, gain, self._scaled_tol)
        if solver.is_accurate:
            self.solver = solver
            self._take(self._matrix)
        return solver.is_accurate

    @property
    def _scaled_tol(self) -> float:
        """For known values that are scaled to lie from -1 to 1."""
        return self._tol * (2 if self._roots is None else 1)

    def _solved(self, values: Doubles) -> tuple[Doubles, float]:
        try:
            x, bound = self.solver.solve(values, self._scaled_tol - self._sway)
        except NotConvergedError:
            if self._limit or not self._turns_to_elimination():
                raise
            return self._solved(values)
        return x, bound + self._sway

    def _matrix_of(
        self, graph: Graph, options: Interpolation, background: Doubles | None
    ) -> Grounded:
        owners, known, weights = graph.owners, self._known, graph.weights
        lists = in_lists(graph) if graph.undirected else neighbours_of(graph)
        self._halo, self.reached = lists.halo, _reached(lists, known)
        triangles, degrees = split(lists.offsets, lists.ids, weights)
        del lists, weights
        free = self.reached & (degrees > 0)
        if background is not None:
            degrees += owners.total * background + totals(self._comm, background.sum())[0]
            free = degrees > 0  # all, unless there are no links
        is_normalized, ties = options.laplacian == "normalized", None
        self._roots = np.sqrt(np.where(degrees > 0, degrees, 1)) if is_normalized else None
        if options.regularize:
            ties = np.zeros(owners.count)
            ties[known] = (degrees[known] if is_normalized else 1) / options.regularize
            ties *= free
        else:
            free[known] = False
        return Grounded(self._halo, triangles, degrees, free, ties, background)

    def _doubt_those_near(self, traps: Flags, solver: HarmonicSolver) -> None:
        """Half of the tolerance goes to the traps' sway, in the units that `numbers` solves in."""
        roots = np.ones(len(traps)) if self._roots is None else self._roots
        gap = 2 * self._largest(1 / roots[self._known])  # between any two values
        self._sway = self._tol / 2
        tol = max(self._sway / 1000, _FINEST) / gap
        chances, bound = solver.solve(traps.astype(np.float64), tol)
        self.doubtful = traps | (gap * (chances * roots + bound) > self._sway)
        doubtful, reached = totals(self._comm, self.doubtful.sum(), self.reached.sum())
        if 2 * doubtful > reached:
            raise solver.failure(TOO_UNEVEN)

    def _largest(self, values: Doubles) -> float:
        return largest(self._comm, values.max(initial=-np.inf))

    def numbers(self, known_values: Doubles) -> Doubles:
        """A value for each of this rank's nodes: NaN where it has none."""
        low, high = (
            smallest(self._comm, known_values.min(initial=np.inf)),
            self._largest(known_values),
        )
        size = max(high, -low)
        # Only for the combinatorial Laplacians is a constant its own interpolation.
        centre, span = (
            (low / 2 + high / 2, high / 2 - low / 2) if self._roots is None else (0, size)
        )
        x, bound = np.zeros(len(self.reached)), 0.0
        if span:
            roots = 1 if self._roots is None else self._roots[self._known]
            x[self._known] = (known_values - centre) / span / roots
            x, bound = self._solved(x)
        x = (x * span + centre).clip(low, high) if self._roots is None else x * self._roots * span
        x[self._known[self._held]] = known_values[self._held]
        x[~self.reached | self.doubtful] = np.nan
        self.error_bound = max(self.error_bound, bound * span + 4 * ROUNDING * size)
        return x

    def classes(self, known_classes: Indices, count: int) -> Classified:
        """Each class is interpolated as 1 among 0s. Of scores that may be equal, the first wins."""
        size, margin = len(self.reached), 2 * self._tol
        winners, best, second = np.zeros(size, np.int64), np.full(size, -1.0), np.full(size, -1.0)
        for k in range(count):
            if count == 2 and k == 1 and self._roots is None:
                scores = 1 - best
            else:
                scores = self.numbers((known_classes == k).astype(np.float64))
            wins = scores > best + margin if k else np.ones(size, np.bool_)
            second = np.maximum(second, np.where(wins, best, scores))
            winners[wins], best = k, np.where(wins, scores, best)
        winners[np.isnan(best)] = -1
        return Classified(winners, best, second >= best - margin)

    def destroy(self) -> None:
        self.solver.destroy()
        self._halo.destroy()
