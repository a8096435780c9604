"""Where in an order the best cut can be, found without sorting.

Nodes are put in bins by their values. The cuts between bins follow from the bins' sums. Within a
bin, the cut can fall no lower than if all the nodes that lower it came first. That rules out most
bins, and only the stretch from the first to the last of the others needs sorting.
"""

import math

import numpy as np

from spectra.clustering.cuts import OBJECTIVES, Cut, Floors, allows, value_of
from spectra.clustering.levels import LEVELS, level_of
from spectra.compiled import Doubles, Hashes, Indices, Longs, Out, kernel
from spectra.options.clustering import Objective
from spectra.parallel.agree import Comm, reduced

FEW_NODES = 600  # sorting them is quicker than narrowing
_MOST_BINS = 2048
_NODES_A_BIN = 4
_ROUNDING = 1e-9


@kernel
def _bin(
    keys: Hashes, changes: Doubles, degrees: Doubles, bins: Out[Indices], sums: Out[Doubles]
) -> None:
    """Bins are narrow near 0, where the values crowd. Each has four sums; the first is empty."""
    middle = len(sums) // 8
    for node in range(len(bins)):
        value = np.float32(level_of(keys[node])) * np.float32(1 / LEVELS)
        root = math.copysign(math.sqrt(math.sqrt(abs(value))), value)
        bins[node] = np.int32((np.float32(1) + root) * np.float32(middle - 1)) + 1
    for node in range(len(bins)):
        at = np.uint64(4) * bins[node]
        sums[at] += changes[node]
        sums[at + np.uint64(1)] += degrees[node]
        sums[at + np.uint64(2)] += 1
        sums[at + np.uint64(3)] += min(changes[node], 0.0)


@kernel
def _hopeful_bins(
    sums: Out[Doubles],
    volume: float,
    size: float,
    objective: int,
    least_size: int,
    share: float,
    an_edge: bool,
) -> tuple[int, int]:
    """The first and the last. The first three sums of each bin become those of the cut after it."""
    to_beat, rounding = math.inf, _ROUNDING * volume
    for at in range(4, len(sums), 4):
        for each in range(at, at + 3):
            sums[each] += sums[each - 4]
        border = Cut(max(sums[at], 0.0), sums[at + 1], volume, sums[at + 2], size)
        if allows(Floors(least_size, share, an_edge), border):
            to_beat = min(to_beat, value_of(border, objective))
    first = last = 0
    for at in range(4, len(sums), 4):
        # At best, a cut within a bin has the bin's nodes on both of its sides.
        lightest = max(sums[at - 4] + sums[at + 3] - rounding, 0.0)
        left, right = sums[at + 1], volume - sums[at - 3]
        hope = Cut(lightest, left, left + right, sums[at + 2], sums[at + 2] + size - sums[at - 2])
        is_even = min(left, right) + rounding >= share * volume
        if is_even and not value_of(hope, objective) > to_beat:
            first, last = first or at // 4, at // 4
    return first, last


def promising_stretch(
    comm: Comm,
    whole: Cut,
    columns: tuple[Hashes, Doubles, Doubles],
    objective: Objective,
    floors: Floors,
) -> tuple[Longs, Cut, float]:
    """Collective. This rank's nodes in the stretch, the cut before it, and its number of nodes.

    The columns are the nodes' keys, what they add to the cut in their turn, and their degrees.
    """
    count = min(_MOST_BINS, 2 * (whole.size // (2 * _NODES_A_BIN) + 2))
    bins, sums = np.empty(len(columns[0]), np.uint32), np.zeros(4 * count)
    _bin(*columns, bins, sums)
    first, last = _hopeful_bins(
        reduced(comm, sums), whole.volume, whole.size, OBJECTIVES.index(objective), *floors
    )
    weight, volume, size = sums[4 * first - 4 : 4 * first - 1].tolist()
    bins -= first  # those before it wrap round
    start = Cut(weight, volume, whole.volume, size, whole.size)
    return (bins <= last - first).nonzero()[0], start, sums.item(4 * last + 2) - size
