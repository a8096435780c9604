"""How far from the diagonal of the adjacency matrix an order leaves the links."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Indices, kernel
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import largest, total


class Spans(NamedTuple):
    """The largest distance of a link from the diagonal, and the mean."""

    bandwidth: int
    mean: float


@kernel
def _spans(offsets: Indices, ids: Indices, places: Indices, first_column: int) -> tuple[int, int]:
    widest = whole = 0
    for node in range(len(offsets) - 1):
        column = places[node] - first_column
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            span = abs(places[ids[k]] - column)
            widest, whole = max(widest, span), whole + span
    return widest, whole


def spans(in_lists: Adjacency, places: Indices, row_count: int | None) -> Spans:
    """Collective. A bipartite graph's matrix is rectangular: its columns count from 0 too."""
    comm, places = in_lists.comm, in_lists.halo.extended(places)
    widest, whole = _spans(in_lists.offsets, in_lists.ids, places, row_count or 0)
    links = total(comm, len(in_lists.ids))
    return Spans(int(largest(comm, widest)), comm.allreduce(whole) / max(1, links))
