"""The keys that nodes sort by along a vector.

The high half of a key is the node's value, rounded to a level so that noise breaks no tie. The low
half is from the node's identity.
"""

import numpy as np

from spectra.compiled import Doubles, Hashes, Longs, Out, helper, kernel
from spectra.parallel.agree import Comm, largest

LEVELS = 2**29  # on each side of zero


@helper
def level_of(key: np.uint64) -> np.int32:
    return np.int32(np.int32(key >> np.uint64(32)) - np.int32(LEVELS))


@kernel
def _fill_keys(vector: Doubles, step: float, identities: Hashes, keys: Out[Hashes]) -> None:
    for node in range(len(keys)):
        level = np.uint64(np.int32(np.rint(vector[node] / step)) + LEVELS)
        keys[node] = level << np.uint64(32) | identities[node] >> np.uint64(32)


def keys_along(comm: Comm, vector: Doubles, identities: Hashes) -> tuple[Hashes, float]:
    """Collective. Also the step between two levels."""
    step = largest(comm, np.maximum.reduce(abs(vector), initial=0)) / LEVELS
    _fill_keys(vector, step, identities, keys := np.empty(len(vector), np.uint64))
    return keys, step


def levels_of(keys: Hashes) -> Longs:
    """The vector that the keys were made from, in whole steps."""
    levels = keys.view(np.int64) >> 32
    levels -= LEVELS
    return levels
