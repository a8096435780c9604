"""A symmetric operator, and how finely rounding lets its eigenvalues be told apart."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spectra.compiled import Array, Doubles
from spectra.linalg.eigen import Apply
from spectra.parallel.agree import reduced
from spectra.parallel.ownership import Ownership

Rows = list[Doubles]
TINY = 1e-150  # keeps a quotient finite

# As shares of the largest value:
NOISE = 4e-16  # a residual that cannot be bettered
EQUAL = 1e-12  # values that differ by less are one repeated value
_ZERO = 1e-24
_REACH = 1e7  # times the operator's precision


@dataclass
class Operator:
    """Symmetric, with eigenvalues from 0 up to `ceiling` if that is known. It counts products.

    Values up to `floor` count as 0. `error` is the relative error of a product that is a solve.
    """

    owners: Ownership
    product: Apply
    most_products: int
    ceiling: float = 0.0
    floor: float = 0.0
    is_filtered: bool = True
    error: float = 0.0
    products: int = field(default=0, init=False)

    @property
    def precision(self) -> float:
        """Values that differ by less than this share of the largest are one repeated value."""
        return max(EQUAL, 100 * self.error)

    def apply(self, x: Doubles, result: Doubles) -> None:
        self.products += 1
        self.product(x, result)

    def dots(self, rows: Array, x: Array) -> Array:
        return reduced(self.owners.comm, rows @ x)

    def zero_level(self, found: Doubles | list[float]) -> float:
        """Values up to this are the rounding errors of larger ones, found or known beforehand."""
        return max(self.floor, _ZERO * float(np.max(found, initial=self.ceiling)))

    def ties(self, values: Doubles) -> list[range]:
        """Descending values, in runs that count as equal."""
        breaks = np.flatnonzero(-np.diff(values) > self.precision * abs(values[0])) + 1
        return list(map(range, [0, *breaks], [*breaks, len(values)]))

    def in_reach(self, values: Doubles) -> int:
        """How many of these descending values the first one's rounding errors leave sharp."""
        least = min(_REACH * self.precision, 0.01) * values[0]
        return max(1, int(np.count_nonzero(values >= least)))

    def blurs(self, values: Doubles) -> Doubles:
        """The error that rounding leaves in each value's vector: a close neighbour mixes in."""
        runs = self.ties(values)
        gaps = -np.diff([math.inf, *values, 0.0])[[0, *(run.stop for run in runs)]]
        nearest = np.minimum(gaps[:-1], gaps[1:]).repeat(list(map(len, runs)))
        noise = np.abs(4 * NOISE * values[0] + self.error * values)
        return noise / np.maximum(nearest, noise + TINY)


class Spectrum(NamedTuple):
    """Descending values, this rank's part of each unit vector, and the vectors' error."""

    values: Doubles
    vectors: Rows
    error: float = 0.0
