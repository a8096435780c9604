"""Growing the tree.

Without `--clusters`, each team follows its parts to their leaves and never waits for another.
With it, the K - 1 most urgent splits of the whole tree are wanted, so the teams go in rounds:
they split the parts they hold, compare notes, and carry on only below the splits that are still
among the best. That ends with just the tree that splitting one part at a time would give.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from spectra.clustering.bisect import Bisection, Rules, bisect
from spectra.clustering.teams import Part, Team
from spectra.clustering.tree import Split, all_paths, best_first
from spectra.compiled import Array, Flags, Hashes, Indices
from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Costs
from spectra.parallel.agree import anywhere, totals
from spectra.parallel.exchange import place
from spectra.parallel.stages import counted, progress

ROUND_SECONDS = 2.0  # between chances to save a checkpoint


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


def _sweep_columns(found: Bisection, unit: float) -> dict[str, Array]:
    """The top split's sorted vector, and the cut after each node."""
    if (sweep := found.sweep) is None:
        return {}
    return {
        "value": sweep.levels * sweep.step,
        "node": sweep.sorting.apply(found.graph.tags["origin"][found.left | found.right]),
        "cut": sweep.cuts.weight * unit,
        "left_volume": sweep.cuts.left_volume * unit,
    }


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
        self._undecided: list[tuple[Part, Bisection]] = []
        self._settled: list[tuple[str, Indices, Hashes]] = []

    def _settle(self, path: str, graph: Adjacency, keys: Hashes, chosen: Flags | slice) -> None:
        self._settled.append((path, graph.tags["origin"][chosen], keys[chosen]))

    def _bisect(self, part: Part) -> Bisection | None:
        path, graph = part.path, part.graph
        if path not in self._replayed:
            return bisect(graph, self._rules, not path, part.is_intact)
        spots, here, right = graph.tags["spot"], self._old_spots[path], self._old_spots[path + "R"]
        left = (here < spots) & (spots < right)
        return Bisection(graph, self._replayed[path], left, spots >= right, graph.tags["key"])

    def _split(self, part: Part) -> None:
        found = self._bisect(part)
        if found is None:
            self._settle(part.path, part.graph, part.graph.tags["key"], slice(None))
            self._release(part)
            return
        if not part.path and not self._replayed:
            self._top_sweep = _sweep_columns(found, self._rules.unit)
        found.sweep = None
        if part.graph.comm.rank == 0:
            self._news[part.path] = found.split
        progress(counted(len(self._splits) + len(self._news), "split"))
        if self._rules.stopping.clusters:
            self._undecided.append((part, found))
        else:
            self._open(part, found, goes_on=True)

    def _open(self, part: Part, found: Bisection, goes_on: bool) -> None:
        """Hand each side to the team as a new part, or leave it as it is."""
        graph, split = part.graph, found.split
        graph.tags["key"] = found.keys
        self._settle(part.path, graph, found.keys, ~(found.left | found.right))
        for turn, side in (("R", found.right), ("L", found.left)):
            if goes_on and self._rules.may_split(part.path + turn, _sizes(graph, side)):
                self._team.parts.append(
                    Part(part.path + turn, graph.induced(side), bool(split.is_free))
                )
            else:
                self._settle(part.path + turn, graph, found.keys, side)
        self._release(part)

    def _release(self, part: Part) -> None:
        if part.graph is not self._root:
            part.graph.destroy()

    def _work(self, deadline: float) -> None:
        team = self._team
        while part := team.next_part(may_divide=not self._undecided):
            self._split(part)
            is_timed = deadline < math.inf and not self._undecided
            if is_timed and anywhere(team.comm, time.monotonic() > deadline):
                return

    def _compare_notes(self) -> None:
        for news in self._root.comm.allgather(self._news):
            self._splits |= news
        self._news = {}
        if wanted := self._rules.stopping.clusters:
            # Nothing below the last of the K - 1 best splits can be among them.
            promising = set(islice(best_first(self._splits), max(0, wanted - 2)))
            for part, found in self._undecided:
                self._open(part, found, goes_on=part.path in promising)
            self._undecided = []

    def growth(self) -> Growth:
        """As things stand, between rounds."""
        spot_of = {path: spot for spot, path in enumerate(all_paths(self._splits))}
        waiting = [(p.path, p.graph.tags["origin"], p.graph.tags["key"]) for p in self._team.parts]
        nothing = "", np.empty(0, np.uint32), np.empty(0, np.uint64)
        paths, origins, keys = zip(nothing, *self._settled, *waiting, strict=True)
        spots = np.repeat(np.array([spot_of[p] for p in paths], np.uint32), list(map(len, origins)))
        placed = place(self._root.owners, np.concatenate(origins), spots, np.concatenate(keys))
        return Growth(self._splits, placed[0], placed[1], self._top_sweep)

    def grow(self, between_rounds: Callable[[], None] | None = None) -> Growth:
        """To the end. `between_rounds` may take the growth so far, to save it."""
        root, rules = self._root, self._rules
        sizes = _sizes(root, np.ones(root.count, bool))
        if rules.stopping.clusters != 1 and rules.may_split("", sizes):
            self._split(Part("", root, is_intact=True))
        else:
            self._settle("", root, root.tags["key"], slice(None))
        self._compare_notes()
        while anywhere(root.comm, bool(self._team.parts)):
            is_replaying = any(part.path in self._replayed for part in self._team.parts)
            if between_rounds and not anywhere(root.comm, is_replaying):
                between_rounds()
            self._work(time.monotonic() + ROUND_SECONDS if between_rounds else math.inf)
            self._compare_notes()
        self._team.disband()
        return self.growth()
