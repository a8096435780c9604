"""Counting and renaming the node ids in a long array, such as a rank's sources."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from spectra.compiled import Indices, Longs, Out, kernel
from spectra.parallel.agree import total
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership

_LINKS_PER_COUNTER = 8  # so a counter for every node takes a quarter of a rank's links' memory


@kernel
def count_ids(ids: Indices, start: int, shift: int, counts: Out[Longs]) -> None:
    """A histogram: bin b counts the ids with `(id - start) >> shift == b`."""
    for node in ids:
        counts[np.uint64((node - start) >> shift)] += 1


@kernel
def translate(ids: Out[Indices], table: Indices) -> None:
    """ids = table[ids], in place."""
    for k in range(len(ids)):
        ids[k] = table[ids[k]]


@contextmanager
def localized(owners: Ownership, ids: Indices) -> Iterator[Halo]:
    """Collective. In the block the ids are local ones, in place: a copy would double the links."""
    halo = Halo(owners, localize(owners, ids))
    yield halo
    if owners.comm.size > 1:
        translate(ids, halo.global_ids())
    halo.destroy()


def count_out_degrees(owners: Ownership, sources: Indices) -> Indices:
    """Collective. How often each of this rank's nodes is among all ranks' `sources`."""
    comm = owners.comm
    if comm.size == 1 or _LINKS_PER_COUNTER * owners.total * comm.size <= total(comm, len(sources)):
        counts, mine = np.zeros(owners.total, np.int64), np.empty(owners.count, np.uint32)
        count_ids(sources, 0, 0, counts)
        comm.Reduce_scatter(counts.astype(np.uint32), mine, np.diff(owners.bounds).tolist())
        return mine
    with localized(owners, sources) as halo:
        counts = np.zeros(halo.size, np.int64)
        count_ids(sources, 0, 0, counts)
        return halo.collect(counts).astype(np.uint32)
