"""Which rank owns which items: contiguous ranges of one global numbering."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectra.compiled import Array, Indices, Longs, Out, kernel
from spectra.errors import InputError
from spectra.parallel.agree import Comm, before, reduced, totals

INDEX_LIMIT = 2**31 - 1  # PETSc's 32-bit PetscInt


def check_index_width(nodes: int, links_on_a_rank: int = 0, links: int = 0) -> None:
    """Refuse what 32-bit indices cannot address. The one check before ids are narrowed."""
    if nodes > INDEX_LIMIT:
        raise InputError(f"{nodes:,} nodes are more than the limit of {INDEX_LIMIT:,}")
    if links_on_a_rank > INDEX_LIMIT:
        raise InputError(
            f"one rank would hold {links_on_a_rank:,} links, and the limit is {INDEX_LIMIT:,}; "
            f"run on {links // INDEX_LIMIT + 1} or more ranks with --partition nnz"
        )


@kernel
def _find_ranges(bounds: Longs, ids: Indices, ranks: Out[Indices]) -> None:
    for k in range(len(ids)):
        low, span = 0, len(bounds) - 1
        while span > 1:  # a search without branches: shuffled ids would mispredict half of them
            half = span >> 1
            low += half * (bounds[low + half] <= ids[k])
            span -= half
        ranks[k] = low


@dataclass(frozen=True, eq=False)
class Ownership:
    """Rank r owns the items `bounds[r]` to `bounds[r + 1] - 1`, which may be none."""

    comm: Comm
    bounds: Longs

    @classmethod
    def even(cls, comm: Comm, total: int) -> "Ownership":
        return cls(comm, np.array([total * r // comm.size for r in range(comm.size + 1)]))

    @classmethod
    def of_counts(cls, comm: Comm, count: int) -> "Ownership":
        """Collective. Each rank owns as many items as it says."""
        if comm.size == 1:
            return cls(comm, np.array([0, count]))
        counts = np.zeros(comm.size + 1, np.int64)
        counts[comm.rank + 1] = count
        return cls(comm, reduced(comm, counts).cumsum())

    @classmethod
    def of_costs(cls, comm: Comm, costs: Array, ranks: range | None = None) -> "Ownership":
        """Collective. Ranges of near-equal cost, given each item's, for some `ranks` or for all.

        The running cost is cut at multiples of the mean. Closing a range once it is full, as the
        talk does, overshoots every time and starves the last rank.
        """
        midpoints = np.cumsum(costs, dtype=np.float64)
        mine = midpoints[-1] if len(costs) else 0.0
        midpoints += before(comm, np.array([mine]))[0]
        midpoints -= costs / 2
        whole, count = totals(comm, mine, len(costs))
        ranks = ranks or range(comm.size)
        shares = np.clip(np.arange(comm.size + 1) - ranks.start, 0, len(ranks)) / len(ranks)
        if whole == 0:
            return cls(comm, (shares * count).astype(np.int64))
        bounds = reduced(comm, np.searchsorted(midpoints, shares * whole))
        bounds[ranks.stop :] = count
        return cls(comm, bounds)

    @cached_property
    def start(self) -> int:
        return int(self.bounds[self.comm.rank])

    @cached_property
    def stop(self) -> int:
        return int(self.bounds[self.comm.rank + 1])

    @property
    def count(self) -> int:
        """How many items this rank owns."""
        return self.stop - self.start

    @property
    def total(self) -> int:
        return int(self.bounds[-1])

    def ids(self) -> Indices:
        """The global ids of this rank's items."""
        return np.arange(self.start, self.stop, dtype=np.uint32)

    def rank_of(self, ids: Indices) -> Indices:
        ranks = np.empty(len(ids), np.uint32)
        _find_ranges(self.bounds, ids, ranks)
        return ranks

    def matches(self, other: "Ownership") -> bool:
        return np.array_equal(self.bounds, other.bounds)

    def overlaps(self, other: "Ownership") -> Longs:
        """How many of this rank's items each rank owns under `other`."""
        return np.diff(other.bounds.clip(self.start, self.stop))
