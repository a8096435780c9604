"""What a cut is worth, and which cuts are allowed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spectra.options.clustering import Objective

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
        rounding = _ROUNDING * cut.volume
        smaller = np.minimum(cut.left_volume, cut.right_volume)
        allowed = smaller >= max(self.share * cut.volume - rounding, rounding)
        if self.size > 1:
            allowed &= (self.size <= cut.left_size) & (cut.left_size <= cut.size - self.size)
        if self.an_edge:
            smaller -= cut.weight
            allowed &= smaller > rounding
        return allowed
