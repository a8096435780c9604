"""A team of ranks and the parts that it holds. Teams divide until single ranks work alone."""

from typing import NamedTuple, cast

from petsc4py import PETSc

from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Costs, moved, rebalanced
from spectra.options import Stopping
from spectra.parallel.agree import Comm, totals

WORK_FOR_A_RANK = 100_000  # list entries; with fewer, messages cost more than the rank saves
_SPLIT_WORK = 300  # what a split costs however small it is, in entries, shared by its nodes


class Part(NamedTuple):
    path: str
    graph: Adjacency
    is_intact: bool  # no cut above it crossed an edge


def _two_piles(works: list[float]) -> tuple[list[bool], float]:
    """Largest first, each to the lighter pile: which go to the first, and its weight."""
    piles, is_first = [0.0, 0.0], [False] * len(works)
    for index in sorted(range(len(works)), key=lambda index: -works[index]):
        is_first[index] = piles[0] <= piles[1]
        piles[not is_first[index]] += works[index]
    return is_first, piles[0]


class Team:
    """Collective throughout, over the team's ranks."""

    def __init__(self, comm: Comm, costs: Costs, stopping: Stopping) -> None:
        self.comm, self._costs = comm, costs
        is_deep = stopping.min_size and not stopping.clusters and (stopping.depth or 99) > 12
        self._node_work = 1 + (_SPLIT_WORK / (stopping.min_size or 1) if is_deep else 0)
        # Ranks work faster alone than together. The shallower the tree, the more that outweighs.
        self._slack = 1.05 if is_deep else 1.35 if stopping.clusters else 1.2
        self.parts: list[Part] = []
        self._made: list[Comm] = []

    def _works(self) -> list[float]:
        graphs = [part.graph for part in self.parts]
        return totals(self.comm, *(len(g.ids) + self._node_work * g.count for g in graphs))

    def _divide(self) -> bool:
        """Become two teams, if the parts can be shared out fairly or are too small to matter."""
        size, works = self.comm.size, self._works()
        (is_first, first), work = _two_piles(works), sum(works)
        border = min(max(round(size * first / work), 1), size - 1)
        is_fair = max(first / border, (work - first) / (size - border)) <= self._slack * work / size
        if not is_fair and work >= WORK_FOR_A_RANK * size:
            return False
        joins_first = self.comm.rank < border
        comm, parts = cast(Comm, self.comm.Split(not joins_first)), []
        for part, goes_first in zip(self.parts, is_first, strict=True):
            ranks = range(border) if goes_first else range(border, size)
            graph = moved(
                part.graph, self._costs, ranks, comm if goes_first == joins_first else None
            )
            parts += [part._replace(graph=graph)] if graph else []
        self.comm, self.parts = comm, parts
        self._made.append(comm)
        return True

    def next_part(self, may_divide: bool) -> Part | None:
        """The part that this rank should help to split now."""
        while may_divide and self.parts and self.comm.size > 1 and self._divide():
            pass
        if not self.parts:
            return None
        if self.comm.size == 1:
            return self.parts.pop()
        works = self._works()
        part = self.parts.pop(works.index(max(works)))
        return part._replace(graph=rebalanced(part.graph, self._costs))

    def disband(self) -> None:
        for comm in reversed(self._made):
            PETSc.garbage_cleanup(comm)
            comm.Free()
