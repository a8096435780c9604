"""Two ways to get more from Gauss-Seidel sweeps, both done in one pass over the last iterates.

Anderson mixing takes the combination of iterates that a sweep would change least.

A sweep does not conserve mass, and on a well-mixed graph that is its only slow error. So the mix
is also scaled, until as much mass leaks from the linking nodes as the teleport brings in. That ends
if the solve is slow: on a chain, each scaling starts an error that must travel its whole length.
"""

import math

import numpy as np

from spectra.compiled import Doubles, Indices, Out, Singles, helper, kernel, reducing_kernel
from spectra.linalg.lanes import aligned_zeros, at, blocks_for, put, zero_of
from spectra.linalg.walk import Walk
from spectra.parallel.agree import reduced

MAGNIFICATION = 2.0**36  # of a correction, so that the squares of its changes fit single precision
_MEMORY = 4  # iterates that are mixed; the two kernels below are written out for four
_BLOCK = 4096  # terms summed in single precision at a time
_MOST_SCALINGS = 32  # in a solve; a well-mixed graph is done long before


@blocks_for("a", "b", "c", "change", "y", "sums")
@reducing_kernel
def _measure(
    sums: Out[Doubles],
    divisors: Indices,
    leaks: Singles,
    y: Singles,
    a: Singles,
    b: Singles,
    c: Singles,
    change: Singles,
) -> None:
    """Add up the inner products of `change` with all four, the mass it moved, and what y leaks."""
    for first in range(0, len(change), _BLOCK):
        with_a = with_b = with_c = with_self = moved = leaked = zero_of(change)
        for k in range(np.uint64(first), np.uint64(min(first + _BLOCK, len(change)))):
            step = at(change, k)
            with_a += step * at(a, k)
            with_b += step * at(b, k)
            with_c += step * at(c, k)
            with_self += step * step
            moved += abs(step) * np.float32(np.int32(divisors[k]))
            leaked += at(y, k) * leaks[k]
        for index, value in enumerate((with_a, with_b, with_c, with_self, moved, leaked)):
            put(sums, index, at(sums, index) + value)


@blocks_for("weights", "base", "a", "b", "c", "d")
@kernel
def _mix(
    weights: Singles, base: Doubles, a: Out[Singles], b: Singles, c: Singles, d: Singles
) -> None:
    """Replace `a` with a weighted sum of all four, and of `base`, whose weight comes last."""
    of_a, of_b, of_c, of_d = at(weights, 0), at(weights, 1), at(weights, 2), at(weights, 3)
    of_base = at(weights, 4)
    for k in range(len(a)):
        mixed = (of_a * at(a, k) + of_b * at(b, k)) + (of_c * at(c, k) + of_d * at(d, k))
        put(a, k, mixed + of_base * at(base, k))


@helper
def _mixture(gram: Doubles, known: int, weights: Singles) -> float:
    """Weights that sum to 1 and make the shortest mix of the last `known` of four vectors.

    Returns its length as a fraction of the last vector's. `gram` holds their inner products.
    """
    system, solution = gram.copy(), np.ones(_MEMORY)
    first, last = _MEMORY - known, system[-1, -1]
    for row in range(first, _MEMORY):
        system[row, row] *= 1 + 1e-6  # the rounding of single-precision inner products
    for pivot in range(first, _MEMORY):  # Gauss-Jordan: LAPACK's call costs more than its work
        for row in range(first, _MEMORY):
            factor = system[row, pivot] / system[pivot, pivot] * (row != pivot)
            solution[row] -= factor * solution[pivot]
            for column in range(first, _MEMORY):
                system[row, column] -= factor * system[pivot, column]
    total = 0.0
    for row in range(first, _MEMORY):
        solution[row] /= system[row, row]
        total += solution[row]
    is_sound = 0 < total < math.inf  # not so at an exact fixed point
    for row in range(_MEMORY):
        weights[row] = (row >= first) * solution[row] / total if is_sound else row == _MEMORY - 1
    return math.sqrt(1 / (total * last)) if is_sound else 1.0


@kernel
def _choose_mixtures(
    sums: Doubles, known: int, grams: Out[Doubles], weights: Out[Singles], moved: Out[Doubles]
) -> None:
    """Lane by lane, in flattened arrays: take in what `_measure` found, and weigh the iterates.

    `moved` gets the mass that a sweep would now move.
    """
    lanes = len(moved)
    for lane in range(lanes):
        gram, found = grams.reshape(lanes, _MEMORY, _MEMORY)[lane], sums[lane::lanes]
        for row in range(_MEMORY):
            for column in range(_MEMORY):
                is_new = max(row, column) == _MEMORY - 1
                gram[row, column] = found[min(row, column)] if is_new else gram[row + 1, column + 1]
        moved[lane] = found[_MEMORY] * _mixture(gram, known, weights[lane::lanes])


class Mixer:
    """The iterates `y` of a correction to the x that the walk multiplied last, with their ghosts.

    Figures have an entry for each lane. Unless `is_active`, iterates are only measured.
    """

    def __init__(self, walk: Walk, damping: float, lanes: tuple[int, ...], is_active: bool) -> None:
        self._walk, self._lanes, self._is_active = walk, lanes, is_active
        self._iterates, self._changes = (  # oldest first
            list(aligned_zeros((_MEMORY, size, *lanes), np.float32))
            for size in (walk.halo.size, walk.count)
        )
        self.leaks = (1 - damping) * walk.divisors.astype(np.float32) + damping * walk.to_dangling()
        self.moved = np.zeros(math.prod(lanes))  # the mass that a sweep would now move
        self._grams = np.zeros(len(self.moved) * _MEMORY**2)
        self._leaked = np.zeros((_MEMORY, len(self.moved)))
        self._weights = np.zeros_like(self._leaked, np.float32)
        self._scalings_left = _MOST_SCALINGS if is_active else 0

    @property
    def y(self) -> Singles:
        return self._iterates[0]

    @property
    def change(self) -> Singles:
        """Where the last sweep before a `mix` must leave what it added to y."""
        return self._changes[0]

    def _combine(self, *iterates: Singles) -> None:
        """Mix into the first iterate, and grow x with it so that its outflow is the inflow."""
        unspent = self._surplus - (self._weights * self._leaked).sum(axis=0)
        growth, outflow = np.zeros_like(unspent), self._inflow - unspent
        np.divide(unspent, outflow, growth, where=(self._scalings_left > 0) & (outflow > 0))
        self._scalings_left -= 1
        factors = np.vstack([self._weights * (1 + growth), growth * MAGNIFICATION], dtype="f")
        _mix(factors.reshape(-1, *self._lanes), self._walk.per_link, *iterates)

    def start(self, guess: Singles, leaked: Doubles, surplus: Doubles, inflow: Doubles) -> None:
        """Collective. `surplus` is the part of the teleport's `inflow` that x does not leak."""
        self._surplus, self._inflow, self._known = surplus, inflow, 0
        self._weights[:-1], self._weights[-1], self._leaked[-1] = 0, 1, leaked
        self._combine(self.y[: len(guess)], guess, guess, guess)
        self._walk.halo.refresh(self.y)

    def mix(self) -> None:
        """Collective. Keep y, which has been swept, and make the next."""
        for ring in (self._iterates, self._changes):
            ring.append(ring.pop(0))
        sums = np.zeros((_MEMORY + 2, *self._lanes))
        _measure(sums, self._walk.divisors, self.leaks, self._iterates[-1], *self._changes)
        sums = reduced(self._walk.comm, sums.ravel())
        self._leaked[:-1], self._leaked[-1] = self._leaked[1:], sums[-len(self.moved) :]
        self._known = min(self._known + 1, _MEMORY if self._is_active else 1)
        _choose_mixtures(sums, self._known, self._grams, self._weights.ravel(), self.moved)
        self._combine(*self._iterates)
