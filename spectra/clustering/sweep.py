"""Sorting a part along a vector, and choosing where to cut the order."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from mpi4py import MPI

from spectra.clustering.cuts import Cut, Floors
from spectra.clustering.narrowing import FEW_NODES, promising_stretch
from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, kernel, reducing_kernel
from spectra.linalg.laplacian import Laplacian
from spectra.options.clustering import Objective, SplitRule
from spectra.parallel.agree import Comm, before, largest, total, totals
from spectra.parallel.sort import Sorting

_LEVELS = 2**29  # on each side of zero
_WORTH_GATHERING = 20_000  # nodes
_TIE = 1e-10


@kernel
def _keys(vector: Doubles, step: float, identities: Hashes, keys: Out[Hashes]) -> None:
    for node in range(len(keys)):
        level = np.uint64(np.int32(np.rint(vector[node] / step)) + _LEVELS)
        keys[node] = level << np.uint64(32) | identities[node] >> np.uint64(32)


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
        weight, count, key = 0.0, np.uint64(0), keys[node]
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            # Keys stay below 2^63, so the sign of their difference compares without a branch.
            is_behind = (keys[ids[k]] - key) >> np.uint64(63)
            if weights is None:
                count += is_behind
            else:
                weight += np.int64(is_behind) * weights[k]
        changes[node] = degrees[node] - 2 * (weight + np.int64(count))


def levels_of(keys: Hashes) -> Doubles:
    """The vector that a sweep's keys were made from, in whole steps."""
    return (keys.view(np.int64) >> 32).astype(np.float64) - _LEVELS


class Stretch:
    """Nodes that follow one another in the order, sorted, and the cut after each of them.

    `start` is the cut before them all. The arrays are this rank's share. Collective throughout.
    """

    def __init__(
        self, comm: Comm, start: Cut, keys: Hashes, changes: Doubles, degrees: Doubles
    ) -> None:
        self.comm, self.sorting = comm, Sorting(comm, [keys])
        self.keys, owners = self.sorting.apply(keys), self.sorting.owners
        weights = self.running(changes, start.weight)
        sizes = np.arange(start.left_size + owners.start + 1, start.left_size + owners.stop + 1)
        volumes = self.running(degrees, start.left_volume)
        self.cuts = Cut(
            np.maximum(weights, 0, out=weights), volumes, start.volume, sizes, start.size
        )

    def accumulated(self, values: Array, start: float = 0.0) -> Doubles:
        sums = values.cumsum(dtype=np.float64)
        if self.comm.size > 1:
            start += before(self.comm, sums[-1:].sum(keepdims=True))[0]
        return sums + start if start else sums

    def running(self, values: Array, start: float = 0.0) -> Doubles:
        """Running sums of the nodes' values along the order."""
        return self.accumulated(self.sorting.apply(values), start)

    def least_bad(self, badness: Doubles, floors: Floors) -> tuple[Cut, np.uint64] | None:
        """Among the cuts allowed, with the last key on its left. Of equals the most even wins."""
        cuts, allowed = self.cuts, floors.allow(self.cuts)
        allowed[:-1] &= self.keys[:-1] != self.keys[1:]
        badness = np.where(allowed, badness, np.inf)
        least = -largest(self.comm, -badness.min(initial=np.inf))
        if least == math.inf:
            return None
        choice = (math.inf, 0.0, 0.0, 0.0, 0)
        tied = (badness <= least + _TIE * abs(least)).nonzero()[0]
        if len(tied):
            at = tied[abs(2 * cuts.left_size[tied] - cuts.size).argmin() if len(tied) > 1 else 0]
            size, weight = cuts.left_size.item(at), cuts.weight.item(at)
            unevenness = abs(2 * size - cuts.size)
            choice = unevenness, size, weight, cuts.left_volume.item(at), self.keys.item(at)
        if self.comm.size > 1:
            choice = self.comm.allreduce(choice, MPI.MIN)
        _, size, weight, volume, key = choice
        return Cut(weight, volume, cuts.volume, size, cuts.size), np.uint64(key)


class Sweep:
    """The cuts that put the first nodes of an order on the left. Collective throughout.

    Nodes sort by `keys`: the vector's value, rounded to a `step` so that noise breaks no tie, and
    then the node's identity.
    """

    def __init__(self, laplacian: Laplacian, vector: Doubles, identities: Hashes) -> None:
        self._laplacian, graph = laplacian, laplacian.graph
        self._comm = graph.comm
        self.step = largest(graph.comm, abs(vector).max(initial=0)) / _LEVELS
        self.keys, changes = np.empty(graph.count, np.uint64), np.empty(graph.count)
        _keys(vector, self.step, identities, self.keys)
        _cut_changes(*graph.lists, graph.degrees, graph.halo.extended(self.keys), changes)
        self._columns: tuple[Array, Array, Array] = self.keys, changes, graph.degrees
        self._start = Cut(0.0, 0.0, graph.volume, 0.0, graph.owners.total)

    @cached_property
    def whole(self) -> Stretch:
        return Stretch(self._comm, self._start, *self._columns)

    def _narrowed(self, objective: Objective, floors: Floors) -> Stretch:
        """A stretch that holds the best cut."""
        comm, values = self._comm, levels_of(self.keys) / _LEVELS
        chosen, start, size = promising_stretch(
            comm, self._start, values, *self._columns[1:], objective, floors
        )
        columns = [column.take(chosen) for column in self._columns]
        if comm.size > 1 and size <= _WORTH_GATHERING:  # quicker for each rank to sort them all
            everyones = zip(*comm.allgather(columns), strict=True)
            comm, columns = MPI.COMM_SELF, list(map(np.concatenate, everyones))
        return Stretch(comm, start, *columns)

    def _cuts_with_background(self, background: Doubles) -> Cut:
        graph, whole = self._laplacian.graph, self.whole
        sides = [~graph.is_column(), graph.is_column()][: len(graph.sides)]
        weights, degrees = whole.cuts.weight.copy(), self._laplacian.degrees
        for side, other in zip(sides, sides[::-1], strict=True):
            pulls, sizes = whole.running(background * side), whole.running(other)
            all_pulls, size = totals(self._comm, background @ side, other.sum())
            weights += pulls * (size - sizes) + (all_pulls - pulls) * sizes
        (volume,) = totals(self._comm, degrees.sum())
        return whole.cuts._replace(
            weight=weights, left_volume=whole.running(degrees), volume=volume
        )

    def _distances(self, rule: SplitRule) -> Doubles:
        """How far each cut is from what a rule wants that reads the vector alone."""
        comm, cuts, levels = self._comm, self.whole.cuts, levels_of(self.whole.keys)
        if rule == "median":
            return abs(cuts.left_size - cuts.right_size)
        if rule == "sign":
            return abs(cuts.left_size - total(comm, np.count_nonzero(levels < 0)))
        if rule == "gap":
            later = comm.allgather(levels[:1])[comm.rank + 1 :]
            return -np.diff(np.concatenate([levels, *later, [0]])[: len(levels) + 1])
        # In one dimension the best two means are found by trying every cut.
        sums, (whole,) = self.whole.accumulated(levels), totals(comm, levels.sum())
        apart = sums / cuts.left_size - (whole - sums) / cuts.right_size
        return -cuts.left_size * cuts.right_size * apart**2

    def _candidates(
        self, rule: SplitRule, objective: Objective, floors: Floors
    ) -> tuple[Stretch, Doubles]:
        if rule != "sweep":
            return self.whole, self._distances(rule)
        if (background := self._laplacian.background) is not None:
            return self.whole, self._cuts_with_background(background).value(objective)
        is_large = self._start.size > FEW_NODES
        stretch = self._narrowed(objective, floors) if is_large else self.whole
        return stretch, stretch.cuts.value(objective)

    def best(
        self, rule: SplitRule, objective: Objective, floors: Floors
    ) -> tuple[Cut, np.uint64] | None:
        """The cut that the rule picks among those allowed, and the last key on its left.

        The floor on volume gives way if nothing meets it.
        """
        with np.errstate(divide="ignore", invalid="ignore"):  # the last cut has no right side
            stretch, badness = self._candidates(rule, objective, floors)
        found = stretch.least_bad(badness, floors)
        if found is None and floors.share:
            return self.best(rule, objective, replace(floors, share=0))
        return found
