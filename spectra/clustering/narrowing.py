"""Where in an order the best cut can be, found without sorting.

Nodes are put in bins by their values. The cuts between bins follow from the bins' sums. Within a
bin, the cut can fall no lower than if all the nodes that lower it came first. That rules out most
bins, and only the stretch from the first to the last of the others needs sorting.
"""

import math

import numpy as np

from spectra.clustering.cuts import Cut, Floors
from spectra.compiled import Doubles, Indices, Longs, Out, kernel
from spectra.options.clustering import Objective
from spectra.parallel.agree import Comm, reduced

FEW_NODES = 3000  # sorting them is quicker than narrowing
_BINS = 512
_ROUNDING = 1e-9


@kernel
def _bin(
    values: Doubles, changes: Doubles, degrees: Doubles, bins: Out[Indices], sums: Out[Doubles]
) -> None:
    """Bins are narrow near 0, where the values crowd. Each has four sums."""
    for node in range(len(bins)):
        root = math.copysign(math.sqrt(math.sqrt(abs(values[node]))), values[node])
        bins[node] = np.int32((1 + root) * (_BINS - 1) / 2)
    for node in range(len(bins)):
        at = 4 * bins[node]
        sums[at] += changes[node]
        sums[at + 1] += degrees[node]
        sums[at + 2] += 1
        sums[at + 3] += min(changes[node], 0.0)


def promising_stretch(
    comm: Comm,
    whole: Cut,
    values: Doubles,
    changes: Doubles,
    degrees: Doubles,
    objective: Objective,
    floors: Floors,
) -> tuple[Longs, Cut, float]:
    """Collective. This rank's nodes in the stretch, the cut before it, and its number of nodes.

    `values` are from -1 to 1, and `changes` are what the nodes add to the cut in their turn.
    """
    bins, sums = np.empty(len(values), np.uint32), np.zeros((_BINS + 1, 4))
    _bin(values, changes, degrees, bins, sums[1:].ravel())
    weights, volumes, sizes, _ = reduced(comm, sums).cumsum(axis=0).T.copy()
    borders = Cut(weights.clip(0), volumes, whole.volume, sizes, whole.size)
    to_beat = borders.value(objective).min(where=floors.allow(borders), initial=math.inf)

    # At best, a cut within a bin has the bin's nodes on both of its sides.
    rounding = _ROUNDING * whole.volume
    lightest = (weights[:-1] + sums[1:, 3] - rounding).clip(0)
    hopes = Cut(
        lightest, volumes[1:], whole.volume + sums[1:, 1], sizes[1:], whole.size + sums[1:, 2]
    )
    is_even = (
        np.minimum(hopes.left_volume, hopes.right_volume) + rounding >= floors.share * whole.volume
    )
    hopeful = (is_even & ~(hopes.value(objective) > to_beat)).nonzero()[0]
    first, last = hopeful[[0, -1]].tolist()
    start = whole._replace(
        weight=weights[first], left_volume=volumes[first], left_size=sizes[first]
    )
    return ((first <= bins) & (bins <= last)).nonzero()[0], start, sizes[last + 1] - sizes[first]
