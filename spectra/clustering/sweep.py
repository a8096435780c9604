"""Sorting a part along a vector, and choosing where to cut the order."""

import math
from collections.abc import Sequence

import numpy as np
from mpi4py import MPI

from spectra.clustering.cuts import OBJECTIVES, Cut, Floors, allows, value_of
from spectra.clustering.levels import keys_along, levels_of
from spectra.clustering.narrowing import FEW_NODES, promising_stretch
from spectra.compiled import Array, Doubles, Hashes, Indices, Out, Singles, kernel, reducing_kernel
from spectra.linalg.laplacian import Laplacian
from spectra.options.clustering import Objective, SplitRule
from spectra.parallel.agree import Comm, before, smallest, total, totals
from spectra.parallel.sort import Sorting

_WORTH_GATHERING = 20_000  # nodes
_TIE = 1e-10
_NO_FLOORS = Floors(1, 0.0, an_edge=False)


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


@kernel
def _rate(
    keys: Hashes,
    weights: Out[Doubles],
    volumes: Out[Doubles],
    values: Out[Doubles],
    weight: float,
    left_volume: float,
    volume: float,
    left_size: float,
    size: float,
    objective: int,
    least_size: int,
    share: float,
    an_edge: bool,
) -> None:
    """Sorted changes and degrees become the cuts after each node, going on from the one given.

    A cut that is not allowed gets an infinite value.
    """
    for k in range(len(keys)):
        weight, left_volume = weight + weights[k], left_volume + volumes[k]
        weights[k], volumes[k] = max(weight, 0.0), left_volume
        cut = Cut(weights[k], left_volume, volume, left_size + k + 1, size)
        is_apart = k + 1 == len(keys) or keys[k] != keys[k + 1]
        is_allowed = is_apart and allows(Floors(least_size, share, an_edge), cut)
        values[k] = value_of(cut, objective) if is_allowed else math.inf


class Stretch:
    """Nodes that follow one another in the order, sorted, and the cut after each of them.

    `start` is the cut before them all. The arrays are this rank's share. Collective throughout.
    """

    def __init__(
        self, comm: Comm, start: Cut, columns: Sequence[Array], objective: Objective, floors: Floors
    ) -> None:
        self.comm, self.sorting = comm, Sorting(comm, columns[:1])
        self.keys, self.weights, self.volumes = map(self.sorting.apply, columns)
        if comm.size > 1:
            mine = np.array([self.weights.sum(), self.volumes.sum(), 0, len(self.keys), 0])
            start = Cut(*(before(comm, mine) + start).tolist())
        self._start, self.values = start, np.empty(len(self.keys))
        lists = self.keys, self.weights, self.volumes, self.values
        _rate(*lists, *start, OBJECTIVES.index(objective), *floors)

    @property
    def cuts(self) -> Cut:
        sizes = np.arange(1, len(self.keys) + 1) + self._start.left_size
        return Cut(self.weights, self.volumes, self._start.volume, sizes, self._start.size)

    def accumulated(self, values: Array) -> Doubles:
        sums = values.cumsum(dtype=np.float64)
        return sums + before(self.comm, sums[-1:].sum(keepdims=True))

    def running(self, values: Array) -> Doubles:
        """Running sums of the nodes' values along the order."""
        return self.accumulated(self.sorting.apply(values))

    def least_bad(self, badness: Doubles) -> tuple[Cut, np.uint64] | None:
        """With the last key on its left. Of equals the most even wins."""
        least = smallest(self.comm, np.minimum.reduce(badness, initial=math.inf))
        if least == math.inf:
            return None
        _, _, volume, first, size = self._start
        choice = (math.inf, 0.0, 0.0, 0.0, 0)
        tied = (badness <= least + _TIE * abs(least)).nonzero()[0]
        if len(tied):
            at = tied.item(abs(2 * (first + tied + 1) - size).argmin() if len(tied) > 1 else 0)
            left = first + at + 1, self.weights.item(at), self.volumes.item(at)
            choice = abs(2 * left[0] - size), *left, self.keys.item(at)
        if self.comm.size > 1:
            choice = self.comm.allreduce(choice, MPI.MIN)
        _, left_size, weight, left_volume, key = choice
        return Cut(weight, left_volume, volume, left_size, size), np.uint64(key)


def _distances(whole: Stretch, rule: SplitRule) -> Doubles:
    """How far each cut is from what a rule wants that reads the vector alone."""
    comm, cuts, levels = whole.comm, whole.cuts, levels_of(whole.keys).astype(np.float64)
    if rule == "median":
        return abs(cuts.left_size - cuts.right_size)
    if rule == "sign":
        return abs(cuts.left_size - total(comm, np.count_nonzero(levels < 0)))
    if rule == "gap":
        later = comm.allgather(levels[:1])[comm.rank + 1 :]
        return -np.diff(np.concatenate([levels, *later, [0]])[: len(levels) + 1])
    # In one dimension the best two means are found by trying every cut.
    sums, (everything,) = whole.accumulated(levels), totals(comm, levels.sum())
    apart = sums / cuts.left_size - (everything - sums) / cuts.right_size
    return -cuts.left_size * cuts.right_size * apart**2


def _cuts_with_background(whole: Stretch, laplacian: Laplacian, background: Doubles) -> Cut:
    graph, weights = laplacian.graph, whole.weights.copy()
    sides = [~graph.is_column(), graph.is_column()][: len(graph.sides)]
    for side, other in zip(sides, sides[::-1], strict=True):
        pulls, sizes = whole.running(background * side), whole.running(other)
        all_pulls, size = totals(graph.comm, background @ side, other.sum())
        weights += pulls * (size - sizes) + (all_pulls - pulls) * sizes
    (volume,), volumes = (
        totals(graph.comm, laplacian.degrees.sum()),
        whole.running(laplacian.degrees),
    )
    return whole.cuts._replace(weight=weights, left_volume=volumes, volume=volume)


class Sweep:
    """The cuts that put the nodes with the lowest `keys` on the left. Collective throughout."""

    def __init__(self, laplacian: Laplacian, vector: Doubles, identities: Hashes) -> None:
        self._laplacian, graph = laplacian, laplacian.graph
        self._comm, changes = graph.comm, np.empty(graph.count)
        self.keys, self.step = keys_along(self._comm, vector, identities)
        _cut_changes(*graph.lists, graph.degrees, graph.halo.extended(self.keys), changes)
        self._columns = self.keys, changes, graph.degrees
        self._start = Cut(0.0, 0.0, graph.volume, 0.0, graph.owners.total)

    def whole(self, objective: Objective = "min", floors: Floors = _NO_FLOORS) -> Stretch:
        return Stretch(self._comm, self._start, self._columns, objective, floors)

    def _narrowed(self, objective: Objective, floors: Floors) -> Stretch:
        """A stretch that holds the best cut."""
        comm = self._comm
        chosen, start, size = promising_stretch(comm, self._start, self._columns, objective, floors)
        columns = [column.take(chosen) for column in self._columns]
        if comm.size > 1 and size <= _WORTH_GATHERING:  # quicker for each rank to sort them all
            everyones = zip(*comm.allgather(columns), strict=True)
            comm, columns = MPI.COMM_SELF, list(map(np.concatenate, everyones))
        return Stretch(comm, start, columns, objective, floors)

    def _rated(
        self, rule: SplitRule, objective: Objective, floors: Floors
    ) -> tuple[Stretch, Doubles]:
        laplacian, background = self._laplacian, self._laplacian.background
        if rule == "sweep" and background is None:
            is_large = self._start.size > FEW_NODES
            stretch = (self._narrowed if is_large else self.whole)(objective, floors)
            return stretch, stretch.values
        whole = self.whole(objective, floors)
        with np.errstate(divide="ignore", invalid="ignore"):  # the last cut has no right side
            if rule == "sweep" and background is not None:
                badness = _cuts_with_background(whole, laplacian, background).value(objective)
            else:
                badness = _distances(whole, rule)
        return whole, np.where(whole.values < math.inf, badness, math.inf)

    def best(
        self, rule: SplitRule, objective: Objective, floors: Floors
    ) -> tuple[Cut, np.uint64] | None:
        """The cut that the rule picks among those allowed, and the last key on its left.

        The floor on volume gives way if nothing meets it.
        """
        stretch, badness = self._rated(rule, objective, floors)
        found = stretch.least_bad(badness)
        if found is None and floors.share:
            return self.best(rule, objective, floors._replace(share=0.0))
        return found
