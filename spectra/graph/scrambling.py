"""The hash of a link, for checksums that are sums and so ignore the order of the links."""

import numpy as np

from spectra.compiled import helper


@helper
def scrambled(word: np.uint64) -> np.uint64:
    """Stored checkpoints depend on every bit of this."""
    word = (word ^ (word >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return word ^ (word >> np.uint64(32))
