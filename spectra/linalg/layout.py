"""Rearranging sparse rows, in place, so that passes over them run fast.

Half of a crawl's rows have two links or fewer, and a pass spends most of its time on mispredicted
loop ends. Sorting rows by length mends that. The sort stays inside windows of rows, so that the
crawl's locality survives and the links need only a window's worth of scratch space.
"""

import numpy as np

from spectra.compiled import Doubles, Indices, Longs, Out, Singles, kernel

WINDOW = 1024
LONG_ROW = 48  # rows this long or longer are not told apart


@kernel
def sort_windows(offsets: Longs, out_degrees: Indices, linking: int) -> tuple[Indices, Indices]:
    """The nodes in their new order, and each node's slot in a vector.

    Slots follow that order, except that the `linking` nodes, which have out-links, all come first.
    """
    count = len(out_degrees)
    order, slots = np.empty(count, np.uint32), np.empty(count, np.uint32)
    kinds, cursors = np.empty(WINDOW, np.uint32), np.empty(2 * (LONG_ROW + 1), np.uint32)
    next_linking, next_dangling = 0, linking
    for first in range(0, count, WINDOW):
        bounds, degrees = offsets[first : first + WINDOW + 1], out_degrees[first : first + WINDOW]
        window = order[first : first + WINDOW]
        cursors[:] = 0
        for k in range(len(window)):
            kinds[k] = min(bounds[k + 1] - bounds[k], LONG_ROW) + (LONG_ROW + 1) * (degrees[k] == 0)
            cursors[kinds[k]] += 1
        filled = 0
        for kind in range(len(cursors)):
            cursors[kind], filled = filled, filled + cursors[kind]
        linking_here = cursors[LONG_ROW + 1]
        for k in range(len(window)):
            window[cursors[kinds[k]]] = first + k
            cursors[kinds[k]] += 1
        for k in range(len(window)):
            is_linking = k < linking_here
            slots[window[k]] = next_linking if is_linking else next_dangling
            next_linking += is_linking
            next_dangling += not is_linking
    return order, slots


@kernel
def move_rows(
    offsets: Longs,
    order: Indices,
    slots: Indices,
    ids: Out[Indices],
    weights: Out[Doubles] | None,
    diagonal: Out[Singles],
) -> tuple[Indices, Indices]:
    """Put the rows in `order`, and turn ids into slots. `slots` covers the ghosts too.

    Fills in the `diagonal` entries, and returns where each row starts and stops, all by slot.
    """
    count, widest = len(order), 0
    starts, stops = np.empty(count, np.uint32), np.empty(count, np.uint32)
    for first in range(0, count, WINDOW):
        widest = max(widest, offsets[min(first + WINDOW, count)] - offsets[first])
    old_ids = np.empty(widest, np.uint32)
    for first in range(0, count, WINDOW):
        begin, end = offsets[first], offsets[min(first + WINDOW, count)]
        window_ids = ids[begin:end]
        for k in range(len(window_ids)):
            old_ids[k] = window_ids[k]
        if weights is not None:
            old_weights = weights[begin:end].copy()
        to = np.uint64(begin)
        for node in order[first : first + WINDOW]:
            slot = slots[node]
            starts[slot] = to
            for at in range(np.uint64(offsets[node] - begin), np.uint64(offsets[node + 1] - begin)):
                ids[to] = slots[old_ids[at]]
                if weights is not None:
                    weights[to] = old_weights[at]
                if old_ids[at] == node:
                    diagonal[slot] = 1 if weights is None else old_weights[at]
                to += np.uint64(1)
            stops[slot] = to
    return starts, stops
