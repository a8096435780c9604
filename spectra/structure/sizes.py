"""Components by size. Collective."""

import numpy as np

from spectra.compiled import Indices, Longs
from spectra.graph.components import Grouping
from spectra.parallel.agree import Comm, total
from spectra.parallel.sort import Sorting

LARGEST_SHOWN = 5


def census(comm: Comm, sizes: Longs) -> tuple[int, list[int]]:
    """How many groups all ranks keep, and the sizes of the largest few."""
    offers = np.concatenate(comm.allgather(np.sort(sizes)[-LARGEST_SHOWN:]))
    return total(comm, len(sizes)), np.sort(offers)[::-1][:LARGEST_SHOWN].tolist()


def numbered_by_size(groups: Grouping, sizes: Longs, ties: Indices) -> Longs:
    """Each node's group, from 0 for the largest. Equal ones go by the least of their `ties`."""
    sorting = Sorting(groups.owners.comm, [-sizes << 32 | groups.least(ties)])
    return groups.by_node(sorting.positions().astype(np.int64))
