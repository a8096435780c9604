"""The default solver's inner rounds: single-precision Gauss-Seidel sweeps with Anderson mixing.

A round solves (I - c P^T) z = r to four or five digits, at half the memory traffic of double
precision. The KSP around it forms each residual r in double precision, so the digits add up.
Sweeps work on y = z / divisors, so that a link costs one addition.
"""

import itertools
import math

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Doubles, Indices, Out, Singles, kernel, reducing_kernel
from spectra.linalg.sweeps import sweep
from spectra.linalg.walk import Walk
from spectra.linalg.watch import Watch
from spectra.parallel.agree import reduced, totals

_MEMORY = 4  # iterates that are mixed; the two kernels below are written out for four
_LONGEST_CYCLE = 3  # sweeps between mixes
_BLOCK = 4096  # terms summed in single precision at a time


@reducing_kernel
def _measure(divisors: Indices, a: Singles, b: Singles, c: Singles, change: Singles) -> Doubles:
    """The inner products of `change` with all four vectors, and its 1-norm times the divisors."""
    sums = np.zeros(_MEMORY + 1)
    for first in range(0, len(change), _BLOCK):
        with_a = with_b = with_c = with_self = mass = np.float32(0)
        for k in range(np.uint64(first), np.uint64(min(first + _BLOCK, len(change)))):
            with_a += change[k] * a[k]
            with_b += change[k] * b[k]
            with_c += change[k] * c[k]
            with_self += change[k] * change[k]
            mass += abs(change[k]) * np.float32(np.int32(divisors[k]))
        for index, value in enumerate((with_a, with_b, with_c, with_self, mass)):
            sums[index] += value
    return sums


@kernel
def _mix(weights: Singles, a: Out[Singles], b: Singles, c: Singles, d: Singles) -> None:
    """Replace `a` with a weighted sum of all four."""
    of_a, of_b, of_c, of_d = weights[0], weights[1], weights[2], weights[3]
    for k in range(len(a)):
        a[k] = (of_a * a[k] + of_b * b[k]) + (of_c * c[k] + of_d * d[k])


@reducing_kernel
def _absolute_sum(values: Doubles) -> float:
    total = 0.0
    for k in range(len(values)):
        total += abs(values[k])
    return total


@kernel
def _narrow(residual: Doubles, factor: float, scale: Singles, constant: Out[Singles]) -> None:
    for k in range(len(residual)):
        constant[k] = residual[k] * factor * scale[k]


@kernel
def _widen(y: Singles, factor: float, divisors: Indices, z: Out[Doubles]) -> None:
    for k in range(len(z)):
        z[k] = y[k] * factor * np.int32(divisors[k])


@kernel
def _mixture(gram: Doubles, known: int, weights: Out[Singles]) -> float:
    """Weights that sum to 1 and make the shortest mix of the last `known` of four vectors.

    Returns its length as a fraction of the last vector's. `gram` holds their inner products.
    """
    system, solution = gram.copy().reshape(_MEMORY, _MEMORY), np.ones(_MEMORY)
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


class MixedSweeps:
    """A nonlinear preconditioner, for Richardson's iteration. With `mixing` off, plain sweeps."""

    def __init__(self, walk: Walk, damping: float, mixing: bool) -> None:
        self._walk, self._damping = walk, damping
        self._memory = _MEMORY if mixing else 1
        self._was_slow = False
        self._weights = None if walk.weights is None else walk.weights.astype(np.float32)
        self._scale = walk.divisors.astype(np.float32)
        self._scale -= walk.loops
        self._scale += (1 - damping) * walk.loops
        np.divide(damping, self._scale, out=self._scale)
        self._constant = np.empty(walk.count, np.float32)
        self._iterates = list(np.zeros((_MEMORY, walk.halo.size), np.float32))  # oldest first
        self._changes = list(np.zeros((_MEMORY, walk.count), np.float32))
        # The mass that a sweep moves stands in for the residual; each true one gauges the ratio.
        self._moved, self._residual_per_move = 0.0, 0.5

    def follow(self, watch: Watch) -> None:
        """Aim the next round: the fewest equal rounds that get where `watch` wants to."""
        attainable = min(0.1, 1.5e-6 / (1 - self._damping))
        watch.wanted **= 1 / math.ceil(math.log(watch.wanted) / math.log(attainable))
        self._watch = watch

    def _sweep(self, y: Singles, change: Singles) -> int:
        walk = self._walk
        # Well-mixed graphs need few sweeps, and gain most from mixing after each. The longer a
        # solve takes, the more sweeps are worth doing between mixes.
        period = min(max(1 + self._watch.steps // 8, 1 + self._was_slow), _LONGEST_CYCLE)
        sweeps = int(min(period, self._watch.steps_to_go()))
        for _ in range(sweeps):
            constant = self._constant
            if walk.fold:  # like ghosts, the other tiles' sums date from before the sweep
                constant = constant + self._scale * walk.fold.sums(self._weights, y)[: walk.count]
            sweep(*walk.rows, self._weights, constant, self._scale, y, change)
            walk.halo.refresh(y)
        walk.passes += sweeps
        return sweeps

    def _round(self, residual_norm: float) -> Singles:
        iterates, changes, walk = self._iterates, self._changes, self._walk
        gram, weights = np.zeros((_MEMORY, _MEMORY)), np.empty(_MEMORY, np.float32)
        iterates[0][:] = 0
        for cycle in itertools.count(1):
            iterates.append(iterates.pop(0))
            changes.append(changes.pop(0))
            sweeps = self._sweep(iterates[-1], changes[-1])
            sums = reduced(walk.comm, _measure(walk.divisors, *changes))
            gram[:-1, :-1] = gram[1:, 1:]
            gram[-1] = gram[:, -1] = sums[:-1]
            shrinking = _mixture(gram.ravel(), min(cycle, self._memory), weights)
            _mix(weights, *iterates)
            self._moved = sums[-1] * shrinking
            left = self._residual_per_move * self._moved / residual_norm
            if not self._watch.proceed(sweeps, left):
                break
        self._was_slow = self._watch.steps > 10
        return iterates[0]

    def apply(self, _: PETSc.PC, residual: PETSc.Vec, correction: PETSc.Vec) -> None:
        walk = self._walk
        (norm,) = totals(walk.comm, _absolute_sum(residual.array_r))
        if self._moved > 0:
            self._residual_per_move = min(1.0, norm / self._moved)
        unit = norm / walk.owners.total  # values near 1 stay clear of underflow
        _narrow(residual.array_r, 1 / (unit * self._damping), self._scale, self._constant)
        _widen(self._round(norm / unit), unit, walk.divisors, correction.array_w)
        self._moved *= unit
