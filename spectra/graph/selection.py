"""The links into, or out of, some chosen nodes, for work that need not visit the rest."""

from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from spectra.compiled import Hashes, Indices, Longs, Out, helper, kernel
from spectra.graph.graph import Graph
from spectra.parallel.agree import largest, reduced
from spectra.parallel.columns import offsets_of

_CHUNK = 128  # links tested at once, in SIMD lanes


class Selection(NamedTuple):
    """`places[offsets[k]:offsets[k + 1]]` are where the graph has those into `targets[k]`."""

    targets: Longs  # local
    offsets: Longs
    places: Longs


def links_into(graph: Graph, nodes: Longs) -> Selection:
    """`nodes` are local."""
    starts = graph.offsets[nodes]
    lengths = graph.offsets[nodes + 1] - starts
    offsets = offsets_of(lengths)
    places = np.repeat(starts - offsets[:-1], lengths)
    places += np.arange(len(places))
    return Selection(nodes, offsets, places)


@helper
def _any_within(ids: Indices, low: int, span: int) -> bool:
    nearest = np.uint32(2**32 - 1)
    for k in range(len(ids)):
        nearest = min(nearest, np.uint32(ids[k] - np.uint32(low)))
    return bool(nearest < span)


@kernel
def _find_marked(
    offsets: Longs,
    sources: Indices,
    low: int,
    marks: Hashes,
    targets: Out[Longs],
    starts: Out[Longs],
    places: Out[Longs],
) -> tuple[int, int]:
    """Bit k of `marks` is for node low + k. Returns how many targets and links there are."""
    span, rows, found, row = np.uint64(64 * len(marks)), 0, 0, -1
    for first in range(0, len(sources), _CHUNK):
        chunk, earlier = sources[first : first + _CHUNK], found
        if not _any_within(chunk, low, int(span)):
            continue
        for k in range(len(chunk)):
            bit = np.uint64(chunk[k] - low)
            if bit < span and marks[bit >> np.uint64(6)] >> (bit & np.uint64(63)) & np.uint64(1):
                places[found] = first + k
                found += 1
        for k in range(earlier, found):
            if offsets[row + 1] <= places[k]:
                while offsets[row + 1] <= places[k]:
                    row += 1
                targets[rows], starts[rows] = row, k
                rows += 1
    starts[rows] = found
    return rows, found


def links_out_of(graph: Graph, nodes: Longs) -> Selection:
    """Collective. `nodes` are local and ascending.

    Every rank gets a bit for each node from the first that is chosen to the last.
    """
    comm, ids = graph.comm, nodes + graph.owners.start
    stop = int(largest(comm, ids.max(initial=-1))) + 1
    low = -int(largest(comm, -ids.min(initial=stop)))
    marks, bits = np.zeros((stop - low + 63) // 64, np.uint64), (ids - low).astype(np.uint64)
    np.bitwise_or.at(marks, bits >> 6, 1 << (bits & 63))
    # Pages cost nothing until they are written.
    targets, starts = np.empty((2, len(graph.offsets)), np.int64)
    places = np.empty(len(graph.sources) + 1, np.int64)
    rows, found = _find_marked(
        graph.offsets, graph.sources, low, reduced(comm, marks, MPI.BOR), targets, starts, places
    )
    return Selection(targets[:rows], starts[: rows + 1], places[:found])
