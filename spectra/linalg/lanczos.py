"""A rough lowest eigenpair, by a few plain Lanczos steps.

SLEPc's set-up costs as much as a small solve, and it tests for convergence only when its basis is
full. This tests as it goes. It mostly stops before the basis loses its orthogonality, so each step
uses only the two vectors before it. If the basis fills up, as on a large mesh, a Chebyshev
polynomial, which needs no basis, smooths the best vector, and the steps start again from that.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Out, kernel, reducing_kernel
from spectra.parallel.agree import Comm, totals

_BASIS_VALUES = 1 << 23  # or one for each entry of the matrix, if that is more
_STEP_RANGE = 20, 60  # in more, rounding errors grow until the rank count shows in the vector
_HASTY_STEPS, _POOR_START = 3, 1.6  # so few may go wrong from this many times the value found
_MOST_RESTARTS = 12
_DAMPED_FROM, _DAMPING = 3.0, 9.0  # times the value so far; and by about e to this power
_EXHAUSTED = 1e-4  # of the tolerance: a residual that leaves only rounding errors to work on


@reducing_kernel
def _centre(x: Out[Doubles], masses: Doubles, mean: float) -> float:
    square = 0.0
    for k in range(len(x)):
        x[k] -= mean
        square += masses[k] * x[k] * x[k]
    return square


class Pencil(NamedTuple):
    """(D - A) x = value W x, where A's rows sum to D. Vectors are weighed by W throughout.

    The arrays are this rank's share of `size` unknowns.
    """

    comm: Comm
    size: int
    entries: float
    mass: float  # the sum of all masses
    masses: Doubles
    degrees: Doubles
    x: Doubles
    adjacent: Callable[[Doubles], object]  # collective: writes A x

    def centre(self, x: Doubles) -> float:
        """Collective. Takes the constant solution out of x, and returns the length of the rest."""
        mean = totals(self.comm, self.masses.dot(x))[0] / self.mass
        return math.sqrt(totals(self.comm, _centre(x, self.masses, mean))[0])


class RoughPair(NamedTuple):
    """With this rank's part of the unit `vector`, and of its `residual`, divided by the masses."""

    value: float
    vector: Doubles
    residual: Doubles
    converged: bool


@reducing_kernel
def _overlaps(
    adjacent: Doubles, x: Doubles, masses: Doubles, degrees: Doubles
) -> tuple[float, float]:
    """Of x with (D - A) x, and with the constant vector."""
    energy = moment = 0.0
    for k in range(len(x)):
        energy += (degrees[k] * x[k] - adjacent[k]) * x[k]
        moment += masses[k] * x[k]
    return energy, moment


@reducing_kernel
def _advance(
    new: Out[Doubles],
    x: Out[Doubles],
    earlier: Doubles,
    masses: Doubles,
    degrees: Doubles,
    scale: float,
    height: float,
    mean: float,
    of_earlier: float,
) -> float:
    """`new` comes as A x. It and x leave as the next vector, whose square is returned."""
    square = 0.0
    for k in range(len(x)):
        rest = (degrees[k] * x[k] - new[k]) / masses[k] - height * (x[k] - mean)
        new[k] = x[k] = value = scale * rest - of_earlier * earlier[k]
        square += masses[k] * value * value
    return square


@kernel
def _add(total: Out[Doubles], share: float, x: Doubles) -> None:
    for k in range(len(x)):
        total[k] += share * x[k]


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


def _steps(pencil: Pencil, start: Doubles, tol: float, shift: float, fewest: int) -> RoughPair:
    """Until the basis is full, at most."""
    comm, size, entries, mass, masses, degrees, x, adjacent = pencil
    most = min(max(int(max(_BASIS_VALUES, entries)) // size, _STEP_RANGE[0]), _STEP_RANGE[1])
    diagonal, beside, shares = np.empty(most), np.empty(most), np.empty(most)
    length, of_earlier = pencil.centre(start), 0.0
    x[:] = earlier = start
    basis, lengths = [start], [length]  # scaling the vectors would take another pass
    for steps in range(1, most + 1):
        adjacent(new := np.empty(len(x)))
        energy, moment = totals(comm, *_overlaps(new, x, masses, degrees))
        height = energy / length**2
        factors = 1 / length, height, moment / mass, of_earlier
        length = math.sqrt(totals(comm, _advance(new, x, earlier, masses, degrees, *factors))[0])
        earlier, of_earlier = basis[-1], length / lengths[-1]
        basis.append(new)
        lengths.append(length)
        diagonal[steps - 1], beside[steps - 1] = height + shift, length
        is_exhausted = length <= _EXHAUSTED * tol * (height + shift)
        if is_exhausted or (steps >= fewest and (most - steps) % (1 + steps // 12) == 0):
            value = _lowest_pair(diagonal, beside, shares[:steps])
            is_close = length * abs(shares.item(steps - 1)) <= tol * value
            is_sure = steps > _HASTY_STEPS or diagonal[0] <= _POOR_START * value
            if converged := is_exhausted or (is_close and is_sure):
                break
    vector = np.zeros(len(x))
    for step in range(steps):
        _add(vector, shares.item(step) / lengths[step], basis[step])
    new *= shares.item(steps - 1)
    return RoughPair(value - shift, vector, new, converged)


def _smoothed(pencil: Pencil, last: Doubles, low: float, high: float) -> Doubles:
    """The vector, with its parts of values from `low` to `high` damped."""
    x, middle, radius = pencil.x, (high + low) / 2, (high - low) / 2
    x[:], earlier, spare = last, np.zeros(len(x)), np.empty(len(x))
    for step in range(math.ceil(_DAMPING / math.acosh(middle / radius))):
        pencil.adjacent(spare)
        scale = (-2 if step else -1) / radius
        _advance(spare, x, earlier, pencil.masses, pencil.degrees, scale, middle, 0.0, 1.0)
        earlier, last, spare = last, spare, earlier
    return last


def rough_pair(
    pencil: Pencil, start: Doubles, tol: float, shift: float, fewest: int, ceiling: float | None
) -> RoughPair:
    """Collective. The lowest pair past the constant one, from a `start` that it uses up.

    It stops at a residual of `tol` times the value plus `shift`, or gives up. Before the `fewest`
    steps, a residual can be small just because the spectrum is narrow. Smoothing needs a `ceiling`
    that no value is above. The vector has a positive inner product with `start`.
    """
    pair = _steps(pencil, start, tol, shift, fewest)
    for _ in range(_MOST_RESTARTS):
        low = _DAMPED_FROM * (pair.value + tol * shift)
        if pair.converged or ceiling is None or 2 * low > ceiling:
            break
        # A smoothed vector's residual is all from nearby values, so it hides a larger error.
        pair = _steps(pencil, _smoothed(pencil, pair.vector, low, ceiling), tol / 2, shift, fewest)
    return pair
