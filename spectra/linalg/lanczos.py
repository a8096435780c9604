"""A rough lowest eigenpair, by a few plain Lanczos steps.

SLEPc's set-up costs as much as a small solve, and it tests for convergence only when its basis is
full. This tests after every step. It stops long before the basis loses its orthogonality, so each
step needs only the two vectors before it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Out, kernel, reducing_kernel
from spectra.parallel.agree import Comm, totals

_FEWEST_STEPS = 5  # before that, a residual can be small just because the spectrum is narrow
_BASIS_VALUES = 1 << 23  # so a small problem may take more steps
_STEP_RANGE = 20, 300
_EXHAUSTED = 1e-4  # of the tolerance: a residual that leaves only rounding errors to work on


class RoughPair(NamedTuple):
    """With this rank's part of the unit `vector`, and of its `residual`: M v - value v."""

    value: float
    vector: Doubles
    residual: Doubles
    converged: bool


@reducing_kernel
def _overlaps(new: Doubles, last: Doubles, known: Doubles) -> tuple[float, float]:
    with_last = with_known = 0.0
    for k in range(len(new)):
        with_last += new[k] * last[k]
        with_known += new[k] * known[k]
    return with_last, with_known


@reducing_kernel
def _take_out(
    new: Out[Doubles], u: Doubles, v: Doubles, w: Doubles, of_u: float, of_v: float, of_w: float
) -> float:
    """Subtract these multiples of three vectors, and return the square of what is left."""
    square = 0.0
    for k in range(len(new)):
        new[k] -= of_u * u[k] + of_v * v[k] + of_w * w[k]
        square += new[k] * new[k]
    return square


@kernel
def _lowest_pair(diagonal: Doubles, beside: Doubles, vector: Out[Doubles]) -> float:
    """Of a positive tridiagonal matrix T, by halving an interval. The vector starts positive.

    A number is below every eigenvalue just if eliminating T less that number, from the bottom up,
    meets only positive pivots. Those pivots also give the ratios of the vector's entries.
    """
    size, low, high = len(vector), 0.0, diagonal[0]
    for halving in range(54):
        value = low if halving == 53 else (low + high) / 2
        row, pivot = size - 1, diagonal[size - 1] - value
        while row and pivot > 0:
            vector[row] = -beside[row - 1] / pivot
            row -= 1
            pivot = diagonal[row] - value + beside[row] * vector[row + 1]
        low, high = (value, high) if pivot > 0 else (low, value)
    vector[0] = square = 1.0
    for row in range(1, size):
        vector[row] *= vector[row - 1]
        square += vector[row] ** 2
    for row in range(size):
        vector[row] /= math.sqrt(square)
    return low


def rough_pair(
    comm: Comm,
    size: int,
    apply: Callable[[Doubles, Doubles], None],
    known: Doubles,
    start: Doubles,
    tol: float,
) -> RoughPair:
    """Collective. Of a positive definite operator on `size` unknowns, past its `known` vector.

    It stops at a residual of `tol` times the value, or when the basis is full. The vector has a
    positive inner product with `start`.
    """
    most = min(max(_BASIS_VALUES // size, _STEP_RANGE[0]), _STEP_RANGE[1])
    diagonal, beside, shares = np.zeros((3, most))
    basis, new = [], start.copy()
    mass, overlap = totals(comm, *_overlaps(known, known, start))
    length = math.sqrt(totals(comm, _take_out(new, known, known, known, overlap / mass, 0, 0))[0])
    for steps in range(1, most + 1):
        new *= 1 / length
        basis.append(new)
        earlier, last, new = basis[-2:][0], new, np.empty(len(new))
        apply(last, new)
        height, overlap = totals(comm, *_overlaps(new, last, known))
        square = _take_out(new, last, earlier, known, height, length * (steps > 1), overlap / mass)
        length = math.sqrt(totals(comm, square)[0])
        diagonal[steps - 1], beside[steps - 1] = height, length
        is_exhausted = length <= _EXHAUSTED * tol * height
        if is_exhausted or (steps >= _FEWEST_STEPS and (most - steps) % (1 + steps // 12) == 0):
            value = _lowest_pair(diagonal, beside, shares[:steps])
            converged = is_exhausted or length * abs(shares[steps - 1]) <= tol * value
            if converged:
                break
    vector = np.zeros(len(new))
    for share, each in zip(shares.tolist(), basis, strict=False):
        vector += share * each
    return RoughPair(value, vector, shares[steps - 1] * new, converged)
