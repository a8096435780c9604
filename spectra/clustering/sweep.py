"""Sorting a part along a vector, and choosing where to cut the order."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from mpi4py import MPI

from spectra.clustering.cuts import Cut, Floors
from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, reducing_kernel
from spectra.linalg.laplacian import Laplacian
from spectra.options.clustering import Objective, SplitRule
from spectra.parallel.agree import before, largest, total, totals
from spectra.parallel.sort import Sorting

_LEVELS = 2**29  # on each side of zero
_TIE = 1e-10


@reducing_kernel
def _cut_changes(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    degrees: Doubles,
    keys: Hashes,
    changes: Out[Doubles],
) -> None:
    """What each node adds to the cut as it joins the nodes that sort before it."""
    for node in range(len(changes)):
        weight, key = 0.0, keys[node]
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            # Keys stay below 2^63, so the sign of their difference compares without a branch.
            is_behind = np.int64((keys[ids[k]] - key) >> np.uint64(63))
            weight += is_behind if weights is None else is_behind * weights[k]
        changes[node] = degrees[node] - 2 * weight


def levels_of(keys: Hashes) -> Doubles:
    """The vector that a sweep's keys were made from, in whole steps."""
    return (keys >> np.uint64(32)).astype(np.float64) - _LEVELS


class Sweep:
    """Cut k puts the first k + 1 nodes of the order on the left. Collective throughout.

    Nodes sort by `keys`: the vector's value, rounded so that noise breaks no tie, and then the
    node's identity. The arrays here are this rank's stretch of the order.
    """

    def __init__(self, laplacian: Laplacian, vector: Doubles, identities: Hashes) -> None:
        self._laplacian, graph = laplacian, laplacian.graph
        self._comm = graph.comm
        self.step = largest(graph.comm, abs(vector).max(initial=0)) / _LEVELS
        levels = (np.rint(vector / self.step) + _LEVELS).astype(np.uint64)
        self.keys = levels << np.uint64(32) | identities >> np.uint64(32)
        self.sorting = Sorting(graph.comm, [self.keys])
        self._sorted_keys = self.sorting.apply(self.keys)

        changes = np.empty(graph.count)
        _cut_changes(*graph.lists, graph.degrees, graph.halo.extended(self.keys), changes)
        weights = self._running(changes)[0]
        sizes = np.arange(self.sorting.owners.start + 1.0, self.sorting.owners.stop + 1)
        np.maximum(weights, 0, out=weights)
        self.cuts = Cut(weights, *self._running(graph.degrees), sizes, graph.owners.total)

    def _accumulated(self, values: Array) -> tuple[Doubles, float]:
        sums = values.cumsum(dtype=np.float64)
        if self._comm.size == 1:
            return sums, sums[-1]
        mine = sums[-1:].sum(keepdims=True)
        sums += before(self._comm, mine)
        return sums, totals(self._comm, mine[0])[0]

    def _running(self, values: Array) -> tuple[Doubles, float]:
        """Running sums of the nodes' values along the order, and their total."""
        return self._accumulated(self.sorting.apply(values))

    @cached_property
    def levels(self) -> Doubles:
        """The sorted vector, in units of `step`."""
        return levels_of(self._sorted_keys)

    def _cuts_with_background(self) -> Cut:
        laplacian, graph, cuts = self._laplacian, self._laplacian.graph, self.cuts
        if laplacian.background is None:
            return cuts
        sides = [~graph.is_column(), graph.is_column()][: len(graph.sides)]
        weights = cuts.weight.copy()
        for side, other in zip(sides, sides[::-1], strict=True):
            pulls, all_pulls = self._running(laplacian.background * side)
            sizes, size = self._running(other)
            weights += pulls * (size - sizes) + (all_pulls - pulls) * sizes
        return Cut(weights, *self._running(laplacian.degrees), cuts.left_size, cuts.size)

    def _badness(self, rule: SplitRule, objective: Objective) -> Doubles:
        """How far each cut is from what the rule wants."""
        cuts = self.cuts
        if rule == "sweep":
            return self._cuts_with_background().value(objective)
        if rule == "median":
            return abs(cuts.left_size - cuts.right_size)
        if rule == "sign":
            return abs(cuts.left_size - total(self._comm, np.count_nonzero(self.levels < 0)))
        if rule == "gap":
            later = self._comm.allgather(self.levels[:1])[self._comm.rank + 1 :]
            return -np.diff(np.concatenate([self.levels, *later, [0]])[: len(self.levels) + 1])
        # In one dimension the best two means are found by trying every cut.
        sums, whole = self._accumulated(self.levels)
        apart = sums / cuts.left_size - (whole - sums) / cuts.right_size
        return -cuts.left_size * cuts.right_size * apart**2

    def best(
        self, rule: SplitRule, objective: Objective, floors: Floors
    ) -> tuple[Cut, np.uint64] | None:
        """The cut that the rule picks among those allowed, and the last key on its left.

        Of equally good cuts the most even wins. The floor on volume gives way if nothing meets it.
        """
        with np.errstate(divide="ignore", invalid="ignore"):  # the last cut has no right side
            badness = self._badness(rule, objective)
        allowed = floors.allow(self.cuts)
        allowed[:-1] &= self._sorted_keys[:-1] != self._sorted_keys[1:]
        badness = np.where(allowed, badness, np.inf)
        least = -largest(self._comm, -badness.min(initial=np.inf))
        if least == np.inf:
            return self.best(rule, objective, replace(floors, share=0)) if floors.share else None
        choice, cuts = (np.inf, 0.0, 0.0, 0.0, 0), self.cuts
        tied = (badness <= least + _TIE * abs(least)).nonzero()[0]
        if len(tied):
            at = tied[abs(2 * cuts.left_size[tied] - cuts.size).argmin() if len(tied) > 1 else 0]
            size, key = cuts.left_size.item(at), self._sorted_keys.item(at)
            choice = (
                abs(2 * size - cuts.size),
                size,
                cuts.weight.item(at),
                cuts.left_volume.item(at),
                key,
            )
        if self._comm.size > 1:
            choice = self._comm.allreduce(choice, MPI.MIN)
        _, size, weight, volume, key = choice
        return Cut(weight, volume, float(cuts.volume), size, cuts.size), np.uint64(key)
