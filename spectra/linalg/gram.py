"""M^T M x in one pass over M's rows.

x and the result share an array by turns, so that a row adds to the cache lines it has just read.
"""

import numpy as np

from spectra.compiled import Doubles, Indices, Out, helper, kernel, prefetcher

_AHEAD = 40  # links
_prefetch = prefetcher(for_writing=True)


@helper
def _read(ids: Indices, weights: Doubles | None, pairs: Doubles, k: np.uint64) -> float:
    _prefetch(pairs, np.uint64(2) * ids[min(k + np.uint64(_AHEAD), np.uint64(len(ids) - 1))])
    x = pairs[np.uint64(2) * ids[k]]
    return x if weights is None else weights[k] * x


@helper
def _add(ids: Indices, weights: Doubles | None, pairs: Doubles, k: np.uint64, y: float) -> None:
    pairs[np.uint64(2) * ids[k] + np.uint64(1)] += y if weights is None else weights[k] * y


@kernel
def add_gram(
    offsets: Indices, ids: Indices, weights: Doubles | None, factors: Doubles, pairs: Out[Doubles]
) -> None:
    """pairs[1::2] += M^T diag(factors) M pairs[::2]. No factors stand for ones."""
    one, two = np.uint64(1), np.uint64(2)
    for row in range(len(offsets) - 1):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        is_odd = (stop - start) & one
        first, second = _read(ids, weights, pairs, start) if is_odd else 0.0, 0.0
        k = start + is_odd
        while k < stop:
            first += _read(ids, weights, pairs, k)
            second += _read(ids, weights, pairs, k + one)
            k += two
        y = (first + second) * factors[row] if len(factors) else first + second
        if is_odd:
            _add(ids, weights, pairs, start, y)
        k = start + is_odd
        while k < stop:
            _add(ids, weights, pairs, k, y)
            _add(ids, weights, pairs, k + one, y)
            k += two
