"""The default solver's inner rounds: single-precision Gauss-Seidel sweeps with Anderson mixing.

A round solves (I - c P^T) z = r to four or five digits, at half the memory traffic of double
precision. The KSP around it forms each residual r in double precision, so the digits add up.
Sweeps work on y = z / divisors, so that a link costs one addition.
"""

import itertools
import math

import numpy as np

from spectra.compiled import Doubles, Indices, Out, Singles, helper, kernel, reducing_kernel
from spectra.linalg.lanes import aligned_zeros, at, blocks_for, put, zero_of
from spectra.linalg.sweeps import sweep
from spectra.linalg.walk import Walk
from spectra.linalg.watch import Watch
from spectra.parallel.agree import reduced

_MEMORY = 4  # iterates that are mixed; the two kernels below are written out for four
_LONGEST_CYCLE = 3  # sweeps between mixes
_BLOCK = 4096  # terms summed in single precision at a time
_MAGNIFICATION = (
    2.0**36
)  # of residuals, so that the squares of all that matter fit single precision


@blocks_for("a", "b", "c", "change", "sums")
@reducing_kernel
def _measure(
    sums: Out[Doubles], divisors: Indices, a: Singles, b: Singles, c: Singles, change: Singles
) -> None:
    """Add up the inner products of `change` with all four, and its 1-norm times the divisors."""
    for first in range(0, len(change), _BLOCK):
        with_a = with_b = with_c = with_self = mass = zero_of(change)
        for k in range(first, min(first + _BLOCK, len(change))):
            step = at(change, k)
            with_a += step * at(a, k)
            with_b += step * at(b, k)
            with_c += step * at(c, k)
            with_self += step * step
            mass += abs(step) * np.float32(np.int32(divisors[k]))
        for index, value in enumerate((with_a, with_b, with_c, with_self, mass)):
            put(sums, index, at(sums, index) + value)


@blocks_for("weights", "a", "b", "c", "d")
@kernel
def _mix(weights: Singles, a: Out[Singles], b: Singles, c: Singles, d: Singles) -> None:
    """Replace `a` with a weighted sum of all four."""
    of_a, of_b, of_c, of_d = at(weights, 0), at(weights, 1), at(weights, 2), at(weights, 3)
    for k in range(len(a)):
        put(a, k, (of_a * at(a, k) + of_b * at(b, k)) + (of_c * at(c, k) + of_d * at(d, k)))


@blocks_for("rhs", "x", "product", "constant", "norm")
@reducing_kernel
def _narrow(
    rhs: Doubles,
    x: Doubles,
    damping: float,
    product: Doubles,
    scale: Singles,
    constant: Out[Singles],
    norm: Out[Doubles],
) -> None:
    """The residual, as the sweeps' constant term, and its 1-norm."""
    total, factor = zero_of(x), _MAGNIFICATION / damping
    for k in range(len(x)):
        residual = at(rhs, k) - at(x, k) + damping * at(product, k)
        total += abs(residual)
        put(constant, k, residual * (factor * scale[k]))
    put(norm, 0, total * _MAGNIFICATION)


@blocks_for("y", "x")
@kernel
def _widen(y: Singles, divisors: Indices, x: Out[Doubles]) -> None:
    for k in range(len(x)):
        put(x, k, at(x, k) + at(y, k) * (np.int32(divisors[k]) / _MAGNIFICATION))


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


class MixedSweeps:
    """Rounds for a vector, or a block if `lanes` is (LANES,). Without `mixing`, plain sweeps."""

    def __init__(
        self, walk: Walk, damping: float, mixing: bool, lanes: tuple[int, ...] = ()
    ) -> None:
        self._walk, self._damping, self._lanes = walk, damping, lanes
        self._memory = _MEMORY if mixing else 1
        self._was_slow = False
        self._weights = None if walk.weights is None else walk.weights.astype(np.float32)
        self._scale = walk.divisors.astype(np.float32)
        self._scale -= walk.loops
        self._scale += (1 - damping) * walk.loops
        np.divide(damping, self._scale, out=self._scale)
        self._constant = aligned_zeros((walk.count, *lanes), np.float32)
        self._iterates, self._changes = (  # oldest first
            list(aligned_zeros((_MEMORY, size, *lanes), np.float32))
            for size in (walk.halo.size, walk.count)
        )
        # The mass that a sweep moves stands in for the residual; each true one gauges the ratio.
        self._moved = np.zeros(math.prod(lanes))
        self._residual_per_move = np.full_like(self._moved, 0.5)

    def _sweep(self, y: Singles, change: Singles, watch: Watch) -> int:
        walk = self._walk
        # Well-mixed graphs need few sweeps, and gain most from mixing after each. The longer a
        # solve takes, the more sweeps are worth doing between mixes.
        period = min(max(1 + watch.steps // 8, 1 + self._was_slow), _LONGEST_CYCLE)
        sweeps = int(min(period, watch.steps_to_go()))
        for left in reversed(range(sweeps)):
            constant = self._constant
            if walk.fold:  # like ghosts, the other tiles' sums date from before the sweep
                others = walk.fold.sums(self._weights, y)[: walk.count]
                constant = constant + (self._scale * others.T).T
            sweep(
                *walk.rows, self._weights, constant, self._scale, y, change[:0] if left else change
            )
            walk.halo.refresh(y)
        walk.passes += sweeps
        return sweeps

    def _round(self, residual_norm: float, watch: Watch) -> Singles:
        iterates, changes, walk, lanes = self._iterates, self._changes, self._walk, self._lanes
        grams = np.zeros(len(self._moved) * _MEMORY**2)
        weights = np.empty((_MEMORY, *lanes), np.float32)
        iterates[0][: walk.count] = self._constant  # a Jacobi step from zero, which costs no pass
        walk.halo.refresh(iterates[0])
        for cycle in itertools.count(1):
            iterates.append(iterates.pop(0))
            changes.append(changes.pop(0))
            sweeps = self._sweep(iterates[-1], changes[-1], watch)
            _measure(sums := np.zeros((_MEMORY + 1, *lanes)), walk.divisors, *changes)
            known = min(cycle, self._memory)
            _choose_mixtures(
                reduced(walk.comm, sums.ravel()), known, grams, weights.ravel(), self._moved
            )
            _mix(weights, *iterates)
            left = float((self._residual_per_move * self._moved).max()) / residual_norm
            if not watch.proceed(sweeps, left):
                break
        self._was_slow = watch.steps > 10
        return iterates[0]

    def correct(self, rhs: Doubles, x: Doubles, product: Doubles, watch: Watch) -> float:
        """Move x, whose `product` with P^T is given, a round closer to solving for `rhs`.

        The round is one of the fewest equal ones that get where `watch` wants to. Returns the
        1-norm that the residual had.
        """
        attainable = min(0.1, 1.5e-6 / (1 - self._damping))
        watch.wanted **= 1 / math.ceil(math.log(watch.wanted) / math.log(attainable))
        walk, moved, norms = self._walk, self._moved, np.empty((1, *self._lanes))
        _narrow(rhs, x, self._damping, product, self._scale, self._constant, norms)
        norms = reduced(walk.comm, norms.ravel())
        np.divide(np.minimum(norms, moved), moved, self._residual_per_move, where=moved > 0)
        if (norm := float(norms.max())) > 0:
            _widen(self._round(norm, watch), walk.divisors, x)
        return norm / _MAGNIFICATION
