"""Components by size. Collective."""

import numpy as np

from spectra.compiled import Indices, Longs
from spectra.graph.components import Grouping
from spectra.parallel.agree import Comm, total
from spectra.parallel.gathering import everywhere
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting

LARGEST_SHOWN = 5


def census(comm: Comm, sizes: Longs) -> tuple[int, list[int]]:
    """How many groups all ranks keep, and the sizes of the largest few."""
    offers = everywhere(comm, np.sort(sizes)[-LARGEST_SHOWN:])
    return total(comm, len(sizes)), np.sort(offers)[::-1][:LARGEST_SHOWN].tolist()


def numbered_by_size(groups: Grouping, sizes: Longs, file_positions: Indices | None) -> Longs:
    """Each node's group, from 0 for the largest. Equal ones go by their first node in the file."""
    comm, is_as_in_file = groups.owners.comm, file_positions is None
    # Most groups are lone nodes. They come last, and are often in their order already.
    is_ready = (sizes == 1) & is_as_in_file
    others = np.flatnonzero(~is_ready)
    firsts = groups.least(groups.owners.ids() if file_positions is None else file_positions)[others]
    sorting = Sorting(comm, [-sizes[others] << 32 | firsts])
    numbers = is_ready.cumsum()
    numbers += sorting.owners.total + Ownership.of_counts(comm, len(sizes) - len(others)).start - 1
    numbers[others] = sorting.positions()
    return groups.by_node(numbers)
