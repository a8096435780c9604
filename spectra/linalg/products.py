"""A x for the lists of a part, which are short and in no order of length.

`sweeps.multiply` is faster on rows that are sorted by length, but up to a third slower on these,
and a part is solved in too few products to repay the sort.
"""

import numpy as np

from spectra.compiled import Doubles, Indices, Out, Singles, helper, kernel, prefetcher

CACHED_VALUES = 1 << 20  # a longer vector is worth prefetching from
_VALUES_AHEAD, _IDS_AHEAD = 48, 256  # entries
_FIRST_FEW = np.tri(4, 3, -1)  # row n starts with n ones
_prefetch, _prefetch_once = prefetcher(), prefetcher(keep=False)


@helper
def _look_ahead(ids: Indices, x: Doubles, k: np.uint64) -> None:
    """Ask for four later entries' values, and keep the stream of ids from evicting them."""
    _prefetch_once(ids, k + np.uint64(_IDS_AHEAD))
    first = min(k + np.uint64(_VALUES_AHEAD), np.uint64(len(ids) - 4))
    for lane in range(4):
        _prefetch(x, ids[first + np.uint64(lane)])


@helper
def _term(ids: Indices, weights: Singles | None, x: Doubles, k: np.uint64) -> float:
    if weights is None:  # decided when compiling
        return x[ids[k]]
    return weights[k] * x[ids[k]]


@helper
def _two_terms(ids: Indices, weights: Singles | None, x: Doubles, k: np.uint64) -> float:
    return _term(ids, weights, x, k) + _term(ids, weights, x, k + np.uint64(1))


@kernel
def multiply(
    offsets: Indices, ids: Indices, weights: Singles | None, x: Doubles, product: Out[Doubles]
) -> None:
    """A branch for a list's last entries would often be mispredicted, so three are always read.

    Those past its end count for nothing.
    """
    is_far = len(x) > CACHED_VALUES and len(ids) >= 4
    one, two, four = np.uint64(1), np.uint64(2), np.uint64(4)
    for node in range(len(product)):
        k, stop, total = np.uint64(offsets[node]), np.uint64(offsets[node + 1]), 0.0
        if k < stop:
            while k + four <= stop:
                if is_far:
                    _look_ahead(ids, x, k)
                total += _two_terms(ids, weights, x, k) + _two_terms(ids, weights, x, k + two)
                k += four
            if is_far:
                _look_ahead(ids, x, k)
            for lane in range(3):
                last = min(k + np.uint64(lane), stop - one)
                total += _FIRST_FEW[stop - k, lane] * _term(ids, weights, x, last)
        product[node] = total
