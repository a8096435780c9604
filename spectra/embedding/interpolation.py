"""Known numbers or classes, spread over a graph so that they vary as little as can be.

With the normalized Laplacian, x / sqrt(d) is harmonic in place of x. So every Laplacian comes down
to the same solve.
"""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Flags, Indices, Longs
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Components
from spectra.graph.graph import Graph
from spectra.linalg.grounded import Grounded
from spectra.linalg.harmonic import HarmonicSolver
from spectra.linalg.triangles import ROUNDING, split
from spectra.options.interpolating import Interpolation
from spectra.parallel.agree import largest, totals
from spectra.parallel.halo import Halo, localize


class Classified(NamedTuple):
    """Of this rank's nodes."""

    classes: Longs  # -1 where no known node reaches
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

    Consumes the graph, which is undirected. `background` is as for `Grounded`.
    """

    def __init__(
        self, graph: Graph, known: Indices, options: Interpolation, background: Doubles | None
    ) -> None:
        owners, self._known, self._tol = graph.owners, known, options.tol
        offsets, ids, weights = graph.take_links()
        self._halo = halo = Halo(owners, localize(owners, ids))
        narrow = offsets.astype(np.uint32)
        self.reached = _reached(Adjacency(halo, narrow, ids, None), known)
        triangles, degrees = split(narrow, ids, weights)
        del offsets, narrow, ids, weights
        free = self.reached & (degrees > 0)
        if background is not None:
            degrees += owners.total * background + totals(graph.comm, background.sum())[0]
            free[:] = True
        self._roots = ties = None
        if options.laplacian == "normalized":
            self._roots = np.sqrt(np.where(degrees > 0, degrees, 1))
        if options.regularize:
            ties = np.zeros(owners.count)
            ties[known] = (1 if self._roots is None else degrees[known]) / options.regularize
            ties *= free
        else:
            free[known] = False
        self._held = ~free[known]
        matrix = Grounded(halo, triangles, degrees, free, ties, background)
        self.solver = HarmonicSolver(matrix, self._roots, options.max_iterations)
        self.error_bound = 0.0

    def _largest(self, values: Doubles) -> float:
        return largest(self._halo.owners.comm, values.max(initial=-np.inf))

    def numbers(self, known_values: Doubles) -> Doubles:
        """A value for each of this rank's nodes: NaN where no known node reaches."""
        low, high = -self._largest(-known_values), self._largest(known_values)
        size = max(high, -low)
        # Only for the combinatorial Laplacians is a constant its own interpolation.
        centre, span = (
            (low / 2 + high / 2, high / 2 - low / 2) if self._roots is None else (0, size)
        )
        x, bound = np.zeros(len(self.reached)), 0.0
        if span:
            roots = 1 if self._roots is None else self._roots[self._known]
            x[self._known] = (known_values - centre) / span / roots
            x, bound = self.solver.solve(x, self._tol * (2 if self._roots is None else 1))
        x = (x * span + centre).clip(low, high) if self._roots is None else x * self._roots * span
        x[self._known[self._held]] = known_values[self._held]
        x[~self.reached] = np.nan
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
        winners[~self.reached] = -1
        return Classified(winners, best, second >= best - margin)

    def destroy(self) -> None:
        self.solver.destroy()
        self._halo.destroy()
