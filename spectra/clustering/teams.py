"""Teams of ranks and the parts that they hold. Each hands parts down to two smaller teams."""

from typing import NamedTuple, cast

from petsc4py import PETSc

from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Costs, moved, rebalanced
from spectra.options import Stopping
from spectra.parallel.agree import Comm, totals

WORK_FOR_A_RANK = 50_000  # list entries; with fewer, messages cost more than the rank saves
_SPLIT_WORK = 300  # what a split costs however small it is, in entries, shared by its nodes
_WORK_FOR_A_TEAM = 8  # times that: below it, dealing a graph out costs more than it saves
_SLACK = 1.2  # an imbalance that costs less than working together does


class Part(NamedTuple):
    path: str
    graph: Adjacency
    is_intact: bool  # no cut above it crossed an edge
    is_connected: bool = False  # for certain


def work_of(entries: int, nodes: int, stopping: Stopping) -> float:
    """What a level of the tree below a part will cost, in list entries."""
    is_deep = stopping.min_size and not stopping.clusters and (stopping.depth or 99) > 12
    return entries + nodes * (1 + (_SPLIT_WORK / (stopping.min_size or 1) if is_deep else 0))


def is_worth_sharing(entries: int, nodes: int, stopping: Stopping) -> bool:
    """Whether several ranks would cluster a graph sooner than one."""
    return work_of(entries, nodes, stopping) >= _WORK_FOR_A_TEAM * WORK_FOR_A_RANK


def _two_piles(works: list[float], piles: list[float], ranks: tuple[int, int]) -> list[bool]:
    """Add the works to the piles, largest first, each where its ranks would have less to do.

    Returns which went to the second.
    """
    is_second = [False] * len(works)
    for index in sorted(range(len(works)), key=lambda index: -works[index]):
        first, second = ((pile + works[index]) / n for pile, n in zip(piles, ranks, strict=True))
        is_second[index] = second < first
        piles[is_second[index]] += works[index]
    return is_second


class Team:
    """Collective throughout, over the team's ranks. A rank knows the teams that it is in."""

    def __init__(self, comm: Comm, costs: Costs, stopping: Stopping) -> None:
        self._comm, self._costs, self._stopping = comm, costs, stopping
        self._parts: list[Part] = []
        self._border = 0  # the first rank of the second smaller team
        self._below: Team | None = None

    def add(self, part: Part) -> None:
        """To the team whose ranks hold its graph."""
        if self._below and part.graph.comm.size < self._comm.size:
            self._below.add(part)
        else:
            self._parts.append(part)

    def parts(self) -> list[Part]:
        """All that this rank has a share in."""
        return self._parts + (self._below.parts() if self._below else [])

    def _work(self, part: Part) -> float:
        return work_of(len(part.graph.ids), part.graph.count, self._stopping)

    def _works(self) -> tuple[list[float], list[float]]:
        """Of each part here, and of all that each smaller team has."""
        piles = [0.0, 0.0]
        if self._below:
            piles[self._comm.rank >= self._border] = sum(map(self._work, self._below.parts()))
        sums = totals(self._comm, *piles, *map(self._work, self._parts))
        return sums[2:], sums[:2]

    def _hand_down(self, works: list[float], piles: list[float]) -> bool:
        """Give away all parts, if they can be shared out fairly or are too small to matter."""
        size, border = self._comm.size, self._border
        is_second = _two_piles(works, piles, (border, size - border) if border else (1, 1))
        border = border or min(max(round(size * piles[0] / sum(piles)), 1), size - 1)
        longest = max(piles[0] / border, piles[1] / (size - border))
        if longest > _SLACK * sum(piles) / size and max(works) >= WORK_FOR_A_RANK * size:
            return False
        joins_second = self._comm.rank >= border
        if not self._below:
            comm = cast(Comm, self._comm.Split(joins_second))
            self._border, self._below = border, Team(comm, self._costs, self._stopping)
        for part, goes_second in zip(self._parts, is_second, strict=True):
            ranks = range(border, size) if goes_second else range(border)
            mine = self._below._comm if goes_second == joins_second else None
            if graph := moved(part.graph, self._costs, ranks, mine):
                self._below.add(part._replace(graph=graph))
        self._parts = []
        return True

    def next_part(self) -> Part | None:
        """The part that this rank should help to split now."""
        if self._parts and self._comm.size == 1:
            return self._parts.pop()
        if self._parts:
            works, piles = self._works()
            if not self._hand_down(works, piles):
                part = self._parts.pop(works.index(max(works)))
                return part._replace(graph=rebalanced(part.graph, self._costs))
        return self._below.next_part() if self._below else None

    def disband(self) -> None:
        if self._below:
            self._below.disband()
            PETSc.garbage_cleanup(self._below._comm)
            self._below._comm.Free()
