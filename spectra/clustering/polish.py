"""Moving nodes between the final clusters, and placing those that have none.

Nodes move in batches that are fixed by who they are, and each batch sees the same labels, so the
outcome does not depend on the rank count. A label of K, the number of clusters, means none.
"""

from typing import Literal

import numpy as np

from spectra.clustering.choices import NONE, Scoring, choose
from spectra.clustering.tallies import weights_by_node
from spectra.compiled import Array, Doubles, Flags, Indices, Out, Singles, helper, reducing_kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.identities import draws
from spectra.parallel.agree import anywhere, reduced
from spectra.parallel.stages import progress

Goal = Literal["likelihood", "cut"]
_ROUNDS = {"likelihood": 3, "cut": 100}
_BATCHES = 4  # of a one-sided graph, where neighbours that move together can undo each other
_HEAT = 2.0
_TINY = 1e-300


@helper
def _is_same(a: np.uint32, b: np.uint32) -> np.int64:
    """1 or 0. A comparison would become a branch."""
    return np.int64((np.uint64(a ^ b) - np.uint64(1)) >> np.uint64(63))


@reducing_kernel
def _follow_moves(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    movers: Indices,
    old: Indices,
    new: Indices,
    inside: Out[Doubles],
    unrest: Out[Doubles],
) -> None:
    """Add what the moves change in each cluster's volume `inside`, and to neighbours' `unrest`."""
    for node in movers:
        lost = gained = 0.0
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            other, weight = ids[k], 1.0 if weights is None else weights[k]
            unrest[other] += weight
            # An edge between two movers is met from both ends.
            ends = weight * (1 + _is_same(old[other], new[other]))
            lost += ends * _is_same(old[other], old[node])
            gained += ends * _is_same(new[other], new[node])
        inside[old[node]] -= lost
        inside[new[node]] += gained


def _indices(chosen: Flags) -> Indices:
    return chosen.nonzero()[0].astype(np.uint32)


def attach(graph: Adjacency, labels: Indices, clusters: int, wanting: Flags) -> Indices:
    """Collective. Labels, with each wanting node that a cluster reaches in its heaviest one."""
    labels, waiting = graph.halo.extended(labels.copy()), wanting.copy()
    nodes, by_weight = _indices(waiting), Scoring(np.ones(clusters), np.zeros(clusters))
    while anywhere(graph.comm, len(nodes) > 0):
        labels[nodes] = choices = choose(graph, nodes, labels, by_weight)[0]
        graph.halo.refresh(labels)
        placed = nodes[choices < clusters]
        waiting[placed] = False
        nodes = _indices(graph.neighbours_of(placed) & waiting)
    return labels[: graph.count]


class _Polisher:
    """The labels, and each cluster's sums, kept up to date as nodes move. Collective throughout.

    A node that has chosen rests until the weight of its neighbours that have moved since, its
    `unrest`, reaches its `patience`.
    """

    def __init__(
        self, graph: Adjacency, labels: Indices, clusters: int, goal: Goal, min_size: int
    ) -> None:
        self.graph, self.clusters, self.goal, self.min_size = graph, clusters, goal, min_size
        self.labels, self.unrest = graph.halo.extended(labels.copy()), np.zeros(graph.halo.size)
        sums = [self._sums(labels[side], graph.degrees[side]) for side in graph.sides]
        self.sizes, self.volumes = reduced(graph.comm, np.array(sums, float)).swapaxes(0, 1)
        at_home, clustered = weights_by_node(graph, self.labels, clusters, graph.weights)
        inside = np.bincount(labels, at_home, clusters + 1)[:-1]
        self.inside = reduced(graph.comm, inside.astype(float))
        self.patience = self._first_patience(labels, at_home, clustered - at_home)

    def _first_patience(self, labels: Indices, at_home: Doubles, away: Doubles) -> Doubles:
        """From bounds, so that nodes well within their clusters need not choose at all."""
        graph, patience = self.graph, np.where(away > 0, 0, _TINY)
        for side, nodes in enumerate(graph.sides if self.goal == "likelihood" else ()):
            # No other cluster can score more than if it had all the rest, on the best terms.
            rewards, costs, _ = self._scoring(side)
            own, most = labels[nodes], rewards.max() + 1e-9
            leads = rewards.take(own, mode="clip") * at_home[nodes] - most * away[nodes]
            leads -= (costs - costs.min()).take(own, mode="clip") * graph.degrees[nodes]
            np.maximum(leads / most, patience[nodes], out=patience[nodes])
        patience[labels == self.clusters] = np.inf
        return patience

    def _sums(self, labels: Indices, degrees: Doubles) -> list[Array]:
        """How many of these nodes each cluster has, and their volume."""
        return [np.bincount(labels, each, self.clusters + 1)[:-1] for each in (None, degrees)]

    def kept_inside(self) -> float:
        """K less the normalized cut."""
        return float((self.inside / self.volumes.sum(axis=0)).sum())

    def _scoring(self, side: int) -> Scoring:
        if self.goal == "cut":
            volumes = self.volumes.sum(axis=0)
            return Scoring(np.full(self.clusters, 2.0), self.inside / volumes, volumes)
        # A degree-corrected block model: a rate within each cluster, and one between clusters.
        mine, others = self.volumes[side], self.volumes[-1 - side]
        inside = self.inside / len(self.volumes)
        between = (mine.sum() - inside.sum()) / (mine.sum() * others.sum() - mine @ others)
        between = max(between, 1e-9 / mine.sum())
        within = np.maximum(inside / (mine * others), between)
        return Scoring(np.log(within / between), others * (within - between))

    def _admit(self, side: int, nodes: Indices, new: Indices) -> tuple[Indices, Indices, int]:
        """The moves that go ahead, and their number: none leaves a cluster too small."""
        needed = np.maximum(1, self.min_size - (self.sizes.sum(axis=0) - self.sizes[side]))
        while True:
            old, degrees = self.labels.take(nodes), self.graph.degrees.take(nodes)
            sums = np.array(self._sums(old, degrees) + self._sums(new, degrees), float)
            leaving, lost, coming, gained = reduced(self.graph.comm, sums)
            starved = (self.sizes[side] - leaving + coming < needed) & (leaving > 0)
            if not starved.any():
                self.sizes[side] += coming - leaving
                self.volumes[side] += gained - lost
                return nodes, new, int(leaving.sum())
            going = ~starved[old]
            self.patience[nodes[~going]] = 0
            nodes, new = nodes[going], new[going]

    def move(self, side: int, nodes: Indices, restlessness: Doubles) -> int:
        """Let these nodes, all of one side, move at once. Returns how many did."""
        scoring = self._scoring(side)
        choices, leads = choose(self.graph, nodes, self.labels, scoring, restlessness)
        # A node within a cluster wakes when any neighbour moves. One at a border may wait until
        # enough have moved to use up its lead; but for the cut, every move changes its scores.
        patience = 0 if self.goal == "cut" else leads / (scoring.rewards.max() + 1e-9)
        self.patience.put(nodes, np.where(leads == np.inf, _TINY, patience))
        self.unrest.put(nodes, 0)
        movers = (choices != self.labels.take(nodes)).nonzero()[0]
        nodes, new, count = self._admit(side, nodes.take(movers), choices.take(movers))
        if count:
            old = self.labels.copy()
            self.labels.put(nodes, new)
            self.graph.halo.refresh(self.labels)
            changes = np.zeros(self.clusters)
            _follow_moves(*self.graph.lists, nodes, old, self.labels, changes, self.unrest)
            self.inside += reduced(self.graph.comm, changes)
            # At once, or what a ghost holds would outlast its node's choice in the next batch.
            self.graph.halo.collect(self.unrest)
            self.unrest[self.graph.count :] = 0
        return count

    def _awake(self, side: slice) -> Indices:
        return _indices(self.unrest[side] >= self.patience[side]) + np.uint32(side.start)

    def one_round(self, number: int, heat: float) -> int:
        """With `heat`, nodes also make moves that lose up to that many of their mean edges."""
        graph = self.graph
        if len(graph.sides) == 2:
            return sum(self.move(k, self._awake(s), NONE) for k, s in enumerate(graph.sides))
        nodes, moves = self._awake(graph.sides[0]), 0
        identities = graph.tags["identity"].take(nodes)
        lots = ((draws(identities, 2 * number) + 1) * (_BATCHES / 2)).astype(np.uint8)
        lengths = graph.offsets[1:].take(nodes) - graph.offsets.take(nodes)
        mean_edges = graph.degrees.take(nodes) / lengths
        restlessness = heat * np.square(draws(identities, 2 * number + 1) ** 2) * mean_edges
        for lot in range(_BATCHES):
            batch = (lots == lot).nonzero()[0]
            moves += self.move(0, nodes.take(batch), restlessness.take(batch))
        return moves


def polish(graph: Adjacency, labels: Indices, clusters: int, goal: Goal, min_size: int) -> Indices:
    """Collective. Better labels. Every cluster keeps `min_size` nodes, and some of each side.

    A one-sided graph's cut is annealed: a border in a mesh can only straighten through moves that
    gain nothing.
    """
    polisher, rounds = _Polisher(graph, labels, clusters, goal, min_size), _ROUNDS[goal]
    best = polisher.kept_inside()
    for number in range(rounds):
        progress(f"polishing, round {number + 1} of {rounds}")
        heat = _HEAT * max(0, 0.9 - number / rounds) * (goal == "cut" and len(graph.sides) == 1)
        moves = polisher.one_round(number, heat)
        if goal == "likelihood" or polisher.kept_inside() > best + 1e-9:
            labels, best = polisher.labels[: graph.count].copy(), polisher.kept_inside()
        if not moves and not heat:
            break
    return labels
