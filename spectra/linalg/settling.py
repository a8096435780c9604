"""One round of Lanczos: when its pairs are settled, and whether it has missed any."""

import math
from itertools import compress

import numpy as np

from spectra.compiled import Array, Doubles
from spectra.errors import NotConvergedError
from spectra.linalg import eigen
from spectra.linalg.chebyshev import Filter, recur
from spectra.linalg.operators import EQUAL, NOISE, TINY, Operator, Rows, Spectrum
from spectra.parallel.agree import totals
from spectra.parallel.stages import progress

# As shares of the largest value:
_REPEATING = 1e-8  # a residual below which rounding starts to bring a value's other vectors
_WIDEST_GAP = 1e-6  # that is taken on trust: a Ritz value may stand for two values this close

_MISS = 1e-4  # about the chance that the test overlooks a repeat
_SPREAD = 21.0  # the logarithm of the most by which a start's weights may differ
_STEPS_A_DIGIT = 1.5  # near the end of a solve


def _restart_weights(ritz: eigen.Ritz, count: int) -> Doubles:
    """The blend of the first Ritz vectors from which Lanczos would find them all again.

    Their residuals cancel in it. Those that would drown the others have converged, and stay out.
    """
    values, weights = ritz.values[:count], np.zeros(count)
    noise = NOISE * values[0]
    distances = np.log(np.abs(values[:, None] - values) + noise)
    for first in range(count):
        logs = -np.log(ritz.residuals[first:count] + noise) - distances[first:, first:].sum(axis=1)
        if np.ptp(logs) <= _SPREAD:
            break
    weights[first:] = logs - logs.max()
    return np.exp(weights)


class Round:
    """One solve for the values that belong among the first `count`, given the `earlier` ones."""

    def __init__(
        self, operator: Operator, earlier: Doubles, count: int, tol: float, polynomial: Filter
    ) -> None:
        self.operator, self.earlier, self.count, self.tol = operator, earlier, count, tol
        self.filter = polynomial
        self.basis = min(2 * count + 10, 8 * count)
        self.kept = int(eigen.KEPT * self.basis)
        self.is_done = self.may_have_repeats = False

    def _wanted(self, values: Doubles) -> tuple[int, float]:
        """How many Ritz values to settle, and how closely."""
        margin = self.operator.precision * values[0]
        ahead = (self.earlier >= values[:, None] - margin).sum(axis=1)
        entering = max(1, int(np.count_nonzero(ahead + np.arange(len(values)) < self.count)))
        in_reach = self.operator.in_reach(values)
        ends = (run.stop for run in self.operator.ties(values))
        wanted = next(end for end in ends if end >= min(entering, in_reach))
        return wanted, self.tol if entering <= in_reach else 0.0

    def _shortfall(self, tol: float) -> float:
        """The most by which a wanted pair's residual must still shrink. Sets `error`."""
        values, wanted, (filtered, residuals) = self.values, self.wanted, self.ritz
        # A vector's error is its residual over its distance from the values that are not settled.
        apart = filtered[:wanted] - np.append(filtered, 0)[wanted]
        doubt, residuals = np.append(residuals, 0)[wanted], residuals[:wanted]
        gaps, blurs = np.maximum(apart - doubt, apart / 10 + TINY), self.operator.blurs(values)
        self.error = min(float((residuals / gaps + blurs[:wanted]).max()), 1.0)
        goals = np.minimum((tol - blurs[:wanted]) * gaps, self._hiding_residuals(tol))
        if (goals < 0).any() and doubt > apart[-1]:  # that neighbour may be a repeat on its way
            return math.inf
        return float((residuals / np.maximum(goals, NOISE * abs(filtered[0]) + TINY)).max())

    def _hiding_residuals(self, tol: float) -> Doubles:
        """Two close values look like one until the residual falls below their distance."""
        wanted, margin = self.values[: self.wanted], self.operator.precision * self.values[0]
        margins = np.abs(self.filter.at(wanted + margin) - self.filter.at(wanted))
        # By the time that rounding has brought a value a second time, any close one has come too.
        times = (np.abs(np.append(self.earlier, self.values) - wanted[:, None]) <= margin).sum(1)
        return np.where(times > 1, np.inf, margins * max(0.01, tol * _WIDEST_GAP / EQUAL))

    def _verdict(self, ritz: eigen.Ritz) -> Array | int:
        operator, (filtered, residuals) = self.operator, ritz
        self.ritz, self.values = ritz, (values := self.filter.undo(filtered))
        wanted, tol = self._wanted(values)
        self.wanted = wanted
        self.may_have_repeats |= bool(residuals.min() < _REPEATING * filtered[0])
        shortfall = self._shortfall(tol)
        self.is_done = shortfall <= 1 or values[0] <= operator.zero_level(self.earlier)
        progress(f"{operator.products:,} products, error {self.error:.0e}")
        if self.is_done or operator.products >= operator.most_products:
            return np.eye(min(len(values), max(wanted, self.kept)))
        if operator.is_filtered and self.error > 1e-2 and wanted < self.kept < len(values):
            first = self.filter.undo(filtered + residuals)[0]
            ceiling = max(first, operator.ceiling, *self.earlier)
            better = self.filter.sharpened(values[self.kept], values[wanted - 1], first, ceiling)
            if better != self.filter:
                self.filter = better
                return np.eye(self.kept)
        return math.ceil(min(_STEPS_A_DIGIT * math.log10(shortfall), self.basis))

    def solve(self, known: Array, start: Doubles) -> Spectrum:
        """One vector for each distinct value: the projection of `start` on its eigenspace."""
        operator, resumed = self.operator, start
        while True:
            apply = self.filter.of(operator.apply, len(start))
            vectors = eigen.iterate(
                operator.owners, apply, known, resumed, self.basis, self._verdict
            )
            shares = operator.dots(vectors, start)
            if self.is_done:
                break
            if operator.products >= operator.most_products:
                raise NotConvergedError(
                    f"the error is still {self.error:.0e} after {operator.products:,} "
                    "products, as the values lie close together; raise --max-iterations or --tol",
                    {"matvecs": operator.products},
                )
            resumed = start  # a blend that held a repeat would turn the start's projection
            if not self.may_have_repeats:
                resumed = np.copysign(_restart_weights(self.ritz, len(shares)), shares) @ vectors
        runs = operator.ties(self.values[: self.wanted])
        for index, run in enumerate(runs):
            blend = shares[run] if shares[run].any() else np.ones(len(run))
            vectors[index] = blend / np.linalg.norm(blend) @ vectors[run.start : run.stop]
        self.spares = vectors[self.wanted :]
        return Spectrum(
            self.values[[run[0] for run in runs]], list(vectors[: len(runs)]), self.error
        )

    def nothing_is_left(self, known: Rows, start: Doubles, value: float, floor: float) -> bool:
        """Whether no eigenvector of this `value` or more is left, though some of `floor` may be.

        The Ritz vectors after the settled ones are deflated too, which shortens the test, as far
        as they cannot hide such a vector.
        """
        high, low = self.filter.at(np.array([value, floor]))
        filtered, residuals = (each[self.wanted :][: len(self.spares)] for each in self.ritz)
        slack = (high - low) / 4
        hidden = np.cumsum(residuals**2 / np.maximum(high - filtered, slack))
        deflated = np.array([*known, *compress(self.spares, (hidden < slack) & (filtered < low))])
        steps = 4 * self.basis + 2 * self.operator.products // self.filter.degree
        apply = self.filter.of(self.operator.apply, len(start))
        return _is_below(self.operator, apply, deflated, start, high - 2 * slack, steps)


def _is_below(
    operator: Operator, apply: eigen.Apply, known: Array, x: Doubles, limit: float, steps: int
) -> bool:
    """Whether these many steps of Lanczos from a random x show all eigenvalues to be below `limit`.

    While the Lanczos polynomials are positive at the limit, the sum of their squares there bounds
    the share of x that lies above it (Christoffel). No basis is kept.
    """
    comm, earlier, product = operator.owners.comm, np.zeros_like(x), np.empty_like(x)
    x = x - operator.dots(known, x) @ known
    x /= math.sqrt(totals(comm, x @ x)[0])
    before, polynomial, beta, squares = 0.0, 1.0, 0.0, 1.0
    for _ in range(steps):
        progress(f"{operator.products:,} products, looking for repeated values")
        apply(x, product)
        (alpha,) = totals(comm, x @ product)
        recur(product, x, earlier, 1.0, -alpha, -beta)
        product -= operator.dots(known, product) @ known
        following = (limit - alpha) * polynomial - beta * before
        beta = math.sqrt(totals(comm, product @ product)[0])
        if following <= 0:
            return False
        if following**2 >= beta**2 * (operator.owners.total / _MISS**2 - squares):
            return True
        before, polynomial = polynomial, following / beta
        squares += polynomial**2
        product /= beta
        earlier, x, product = x, product, earlier
    return False
