"""Growing the tree.

Without `--clusters`, each team follows its parts to their leaves and never waits for another.
With it, the K - 1 most urgent splits of the whole tree are wanted, so the teams go in rounds:
they split the parts they hold, compare notes, and carry on below the best splits, keeping the
doubtful ones for later. That ends with just the tree that splitting one part at a time would give.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from spectra.clustering.bisect import Bisection, Rules, bisect, mainlands_of
from spectra.clustering.flooding import flooded
from spectra.clustering.levels import levels_of
from spectra.clustering.teams import Part, Team
from spectra.clustering.tree import Split, all_paths, best_first
from spectra.compiled import Array, Bytes, Flags, Hashes, Indices
from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Costs
from spectra.parallel.agree import anywhere, totals
from spectra.parallel.exchange import place
from spectra.parallel.stages import counted, progress

ROUND_SECONDS = 2.0  # between chances to save a checkpoint
_DARING = 0.25  # the share of the splits still wanted that one round may go on below


@dataclass
class Growth:
    """The splits so far, some of which may not make the final tree, and where the nodes are.

    For each of this rank's nodes of the root, `spots` indexes `all_paths(splits)`. A node whose
    spot is a split was set aside there as a crumb. `keys` order the nodes within a spot.
    """

    splits: dict[str, Split]
    spots: Indices
    keys: Hashes
    top_sweep: dict[str, Array] = field(default_factory=dict)

    def widened(self, kept: Flags) -> "Growth":
        """For all nodes, where the root has only the kept ones."""
        spots, keys = np.zeros(len(kept), np.uint32), np.zeros(len(kept), np.uint64)
        spots[kept], keys[kept] = self.spots, self.keys
        return replace(self, spots=spots, keys=keys)


def _sweep_columns(found: Bisection, unit: float) -> dict[str, Array]:
    """The top split's sorted vector, and the cut after each node."""
    if (sweep := found.sweep) is None:
        return {}
    whole = sweep.whole()
    return {
        "value": levels_of(whole.keys) * sweep.step,
        "node": whole.sorting.apply(found.graph.tags["origin"][found.left | found.right]),
        "cut": whole.weights * unit,
        "left_volume": whole.volumes * unit,
    }


class _Members(NamedTuple):
    """Nodes that are at a path (turn 0), or on its left (1) or right (2)."""

    path: str
    origins: Indices
    keys: Hashes
    turns: Bytes

    @classmethod
    def of_leaf(cls, path: str, graph: Adjacency) -> "_Members":
        return cls(path, graph.tags["origin"], graph.tags["key"], np.zeros(graph.count, np.uint8))

    @classmethod
    def of_split(cls, path: str, found: Bisection) -> "_Members":
        turns = found.left.view(np.uint8) + 2 * found.right.view(np.uint8)
        return cls(path, found.graph.tags["origin"], found.keys, turns)

    def among(self, chosen: Flags) -> "_Members":
        at = chosen.nonzero()[0]
        return _Members(self.path, self.origins[at], self.keys[at], self.turns[at])


def _sizes(graph: Adjacency, chosen: Flags) -> list[float]:
    return totals(graph.comm, *(np.count_nonzero(chosen[side]) for side in graph.sides))


class Grower:
    """Collective throughout. Given an `earlier` growth, it replays that without eigensolves."""

    def __init__(self, root: Adjacency, rules: Rules, costs: Costs, earlier: Growth | None) -> None:
        self._root, self._rules, self._team = root, rules, Team(root.comm, costs, rules.stopping)
        self._replayed = earlier.splits if earlier else {}
        self._old_spots = {path: spot for spot, path in enumerate(all_paths(self._replayed))}
        self._top_sweep = earlier.top_sweep if earlier else {}
        root.tags |= {"origin": root.owners.ids(), "key": root.tags["identity"]}
        if earlier:
            root.tags |= {"spot": earlier.spots, "key": earlier.keys}
        self._splits: dict[str, Split] = {}  # known to all ranks
        self._news: dict[str, Split] = {}
        self._undecided: dict[str, Bisection] = {}  # of those that this rank has a share in
        self._opened: set[str] = set()
        self._settled: list[_Members] = []

    def _bisect(self, part: Part) -> Bisection | None:
        path, graph = part.path, part.graph
        if path not in self._replayed:
            return bisect(graph, self._rules, not path, part.is_intact, part.is_connected)
        spots, here, right = graph.tags["spot"], self._old_spots[path], self._old_spots[path + "R"]
        left = (here < spots) & (spots < right)
        return Bisection(graph, self._replayed[path], left, spots >= right, graph.tags["key"])

    def _split(self, part: Part) -> None:
        found = self._bisect(part)
        if found is None:
            self._settle(_Members.of_leaf(part.path, part.graph), part.graph)
            return
        if not part.path and not self._replayed:
            self._top_sweep = _sweep_columns(found, self._rules.unit)
        found.sweep = None
        if part.graph.comm.rank == 0:
            self._news[part.path] = found.split
        progress(counted(len(self._splits) + len(self._news), "split"))
        if self._rules.stopping.clusters:
            self._undecided[part.path] = found
        else:
            self._open(part.path, found)

    def _open(self, path: str, found: Bisection) -> None:
        """Hand each side to the team as a new part, without its crumbs if they are plain to see."""
        graph, members = found.graph, _Members.of_split(path, found)
        graph.tags["key"], split = found.keys, found.split
        sides = {"R": found.right, "L": found.left}
        sides = {t: side for t, side in sides.items() if self._may_split(path + t, graph, side)}
        mainlands = mainlands_of(found, members.turns, self._rules) if sides else {}
        heavier = "L" if split.left_volume > split.right_volume else "R"
        stays = np.ones(graph.count, bool)
        for turn in sorted(sides, key=heavier.__eq__):  # that one may take over the graph's memory
            side = mainlands.get(turn, sides[turn])
            child = graph.induced(side, overwrite=turn == heavier and graph is not self._root)
            self._team.add(Part(path + turn, child, bool(split.is_free), turn in mainlands))
            stays ^= side
        self._settle(members.among(stays), graph)

    def _may_split(self, path: str, graph: Adjacency, chosen: Flags) -> bool:
        return self._rules.may_split(path, _sizes(graph, chosen))

    def _settle(self, members: _Members, graph: Adjacency) -> None:
        self._settled.append(members)
        if graph is not self._root:
            graph.destroy()

    def _work(self, deadline: float) -> None:
        while part := self._team.next_part():
            comm = part.graph.comm
            self._split(part)
            if deadline < math.inf and anywhere(comm, time.monotonic() > deadline):
                return

    def _decide(self, wanted: int) -> bool:
        """Go on below the best undecided splits, and give up on the hopeless. False at the end."""
        # Nothing below the last of the K - 1 best splits can be among them.
        ranking = list(islice(best_first(self._splits), max(0, wanted - 2)))
        sure = next((k for k, path in enumerate(ranking) if path not in self._opened), len(ranking))
        daring = sure + math.ceil(_DARING * (wanted - 2 - sure))
        self._opened.update(ranking[:daring])
        doubtful = set(ranking[daring:]) - self._opened
        for path in sorted(self._undecided.keys() - doubtful):
            found = self._undecided.pop(path)
            if path in self._opened:
                self._open(path, found)
            else:
                self._settle(_Members.of_split(path, found), found.graph)
        return sure < len(ranking)

    def _compare_notes(self) -> bool:
        """Whether there is more to do."""
        comm = self._root.comm
        for news in comm.allgather(self._news) if comm.size > 1 else [self._news]:
            self._splits |= news
        self._news = {}
        if wanted := self._rules.stopping.clusters:
            return self._decide(wanted)
        return anywhere(comm, bool(self._team.parts()))

    def growth(self) -> Growth:
        """As things stand, between rounds."""
        nobody = _Members("", np.empty(0, np.uint32), np.empty(0, np.uint64), np.empty(0, np.uint8))
        paths, origins, keys, turns = zip(
            nobody,
            *self._settled,
            *(_Members.of_split(*undecided) for undecided in self._undecided.items()),
            *(_Members.of_leaf(part.path, part.graph) for part in self._team.parts()),
            strict=True,
        )
        spot_of = {path: spot for spot, path in enumerate(all_paths(self._splits))}
        table = [spot_of.get(path + turn, 0) for path in paths for turn in ("", "L", "R")]
        firsts = np.repeat(np.arange(0, len(table), 3), list(map(len, origins)))
        spots = np.array(table, np.uint32).take(firsts + np.concatenate(turns))
        placed = place(self._root.owners, np.concatenate(origins), spots, np.concatenate(keys))
        return Growth(self._splits, placed[0], placed[1], self._top_sweep)

    def grow(self, between_rounds: Callable[[], None] | None = None) -> Growth:
        """To the end. `between_rounds` may take the growth so far, to save it."""
        root, rules = self._root, self._rules
        everyone = np.ones(root.count, bool)
        if rules.stopping.clusters != 1 and self._may_split("", root, everyone):
            flood = flooded(root, everyone.view(np.uint8))
            is_connected = flood is not None and not anywhere(root.comm, len(flood.dry) > 0)
            self._split(Part("", root, True, is_connected))
        else:
            self._settle(_Members.of_leaf("", root), root)
        is_timed = between_rounds and not rules.stopping.clusters
        while self._compare_notes():
            is_replaying = self._replayed.keys() - self._splits.keys()
            if between_rounds and not is_replaying:
                between_rounds()
            self._work(time.monotonic() + ROUND_SECONDS if is_timed else math.inf)
        self._team.disband()
        return self.growth()
