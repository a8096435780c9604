"""Randomness that belongs to a node, so that neither line order nor rank count can change it."""

import numpy as np

from spectra.compiled import Doubles, Hashes
from spectra.graph.edges import Nodes
from spectra.graph.generators.chance import Chance
from spectra.graph.name_table import ranks_for


def identities_of(nodes: Nodes, seed: int) -> Hashes:
    """64 bits for each of this rank's nodes, from nothing but its name, its side and the seed."""
    hashes = ranks_for(nodes.names, 2**32).astype(np.int64)
    return Chance(seed).words("identity", 2 * hashes + nodes.is_column())


def draws(identities: Hashes, number: int) -> Doubles:
    """Each node's draw of this number, from -1 up to 1."""
    multiplier = np.uint64((2 * number + 1) * 0x9E3779B97F4A7C15 % 2**64)
    return np.multiply((identities * multiplier).view(np.int64) >> 11, 2.0**-52)
