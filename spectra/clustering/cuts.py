"""What a cut is worth, and which cuts are allowed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spectra.options.clustering import Objective

_ROUNDING = 1e-12


class Cut(NamedTuple):
    """The weight across a cut, and the volume and node count of each side.

    The fields are numbers, or arrays that describe many cuts of one part.
    """

    weight: Any
    left_volume: Any
    right_volume: Any
    left_size: Any
    right_size: Any

    def value(self, objective: Objective) -> Any:
        if objective == "normalized":
            return self.weight / self.left_volume + self.weight / self.right_volume
        if objective == "ratio":
            return self.weight / self.left_size + self.weight / self.right_size
        if objective == "quotient":
            return self.weight / np.minimum(self.left_volume, self.right_volume)
        return self.weight


@dataclass(frozen=True)
class Floors:
    """What each side of a cut must have."""

    size: int
    share: float  # of the part's volume
    an_edge: bool  # so that a cluster of a bipartite graph has both rows and columns

    def allow(self, cut: Cut) -> Any:
        volume = cut.left_volume + cut.right_volume
        smaller = np.minimum(cut.left_volume, cut.right_volume)
        allowed = np.minimum(cut.left_size, cut.right_size) >= self.size
        allowed &= smaller >= max(self.share - _ROUNDING, _ROUNDING) * volume
        return allowed & (smaller - cut.weight > _ROUNDING * volume) if self.an_edge else allowed
