"""What a cut is worth, and which cuts are allowed."""

from typing import Any, NamedTuple, get_args

import numpy as np

from spectra.compiled import helper
from spectra.options.clustering import Objective

OBJECTIVES: tuple[Objective, ...] = get_args(Objective)  # kernels know them by their places
_NORMALIZED, _RATIO, _QUOTIENT = map(OBJECTIVES.index, ("normalized", "ratio", "quotient"))
_ROUNDING = 1e-12


class Cut(NamedTuple):
    """The weight across a cut, and the volume and node count of its left side and of the whole.

    They may be arrays, which describe many cuts at once.
    """

    weight: Any
    left_volume: Any
    volume: Any
    left_size: Any
    size: Any

    @property
    def right_volume(self) -> Any:
        return self.volume - self.left_volume

    @property
    def right_size(self) -> Any:
        return self.size - self.left_size

    def mirrored(self) -> "Cut":
        return self._replace(left_volume=self.right_volume, left_size=self.right_size)

    def value(self, objective: Objective) -> Any:
        return _value(self, OBJECTIVES.index(objective))


def _value(cut: Cut, objective: int) -> Any:
    weight, left_volume, volume, left_size, size = cut
    if objective == _NORMALIZED:
        return weight / left_volume + weight / (volume - left_volume)
    if objective == _RATIO:
        return weight / left_size + weight / (size - left_size)
    if objective == _QUOTIENT:
        return weight / np.minimum(left_volume, volume - left_volume)
    return weight


class Floors(NamedTuple):
    """What each side of a cut must have."""

    size: int
    share: float  # of the part's volume
    an_edge: bool  # so that a cluster of a bipartite graph has both rows and columns

    def allow(self, cut: Cut) -> bool:
        rounding = _ROUNDING * cut.volume
        smaller = min(cut.left_volume, cut.volume - cut.left_volume)
        return bool(
            smaller >= max(self.share * cut.volume - rounding, rounding)
            and self.size <= cut.left_size <= cut.size - self.size
            and (not self.an_edge or smaller - cut.weight > rounding)
        )


value_of, allows = helper(_value), helper(Floors.allow)  # the same, for kernels
