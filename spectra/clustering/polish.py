"""Moving nodes between the final clusters, and placing those that have none.

Nodes move in batches that are fixed by who they are, and each batch sees the same labels, so the
outcome does not depend on the rank count. A label of K, the number of clusters, means none.
"""

from typing import Literal

import numpy as np

from spectra.compiled import (
    Array,
    Doubles,
    Flags,
    Indices,
    Out,
    Singles,
    helper,
    kernel,
    reducing_kernel,
)
from spectra.graph.adjacency import Adjacency
from spectra.graph.identities import draws
from spectra.parallel.agree import anywhere, reduced, total
from spectra.parallel.stages import progress

Goal = Literal["likelihood", "cut"]
_ROUNDS = {"likelihood": 4, "cut": 100}
_BATCHES = 4  # of a one-sided graph, where neighbours that move together can undo each other
_TINY = 1e-300
_NONE = np.empty(0)
_HEAT = 2.0


@helper
def _withdraw(into: Doubles, label: int | np.int64) -> float:
    total = 0.0
    for slot in range(np.uint64(4 * label), np.uint64(4 * label + 4)):
        total += into[slot]
        into[slot] = 0.0
    return total


@kernel
def _choose(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    degrees: Doubles,
    nodes: Indices,
    labels: Indices,
    rewards: Doubles,
    costs: Doubles,
    volumes: Doubles,
    restlessness: Doubles,
    choices: Out[Indices],
) -> None:
    """For each node, the best of its own and its neighbours' clusters.

    A node of degree d with weight w into cluster k scores it rewards[k] w - costs[k] d. With
    `volumes`, that is divided by the cluster's volume after the node has joined or left. With
    `restlessness`, it underrates its weight into its own cluster by that much.
    """
    none = len(rewards)
    into = np.zeros(4 * (none + 1))  # four sums a label, so that additions need not queue
    for index in range(len(nodes)):
        node = nodes[index]
        first, stop, degree = np.uint64(offsets[node]), np.uint64(offsets[node + 1]), degrees[node]
        for k in range(first, stop):
            slot = np.uint64(4 * labels[ids[k]]) + (k & np.uint64(3))
            into[slot] += 1.0 if weights is None else weights[k]
        best = own = np.int64(labels[node])
        best_score, at_home = -np.inf, _withdraw(into, own)
        if own != none:
            at_home -= restlessness[index] if len(restlessness) else 0.0
            best_score = rewards[own] * at_home - costs[own] * degree
            best_score /= max(volumes[own] - degree, _TINY) if len(volumes) else 1.0
        _withdraw(into, none)
        length = np.int64(stop - first)
        # Over all clusters, or over the neighbours' ones: whichever are fewer.
        for turn in range(none if none <= length else length):
            label = np.int64(turn if none <= length else labels[ids[first + np.uint64(turn)]])
            weight, at = _withdraw(into, label), np.uint64(label - (label == none))
            score = rewards[at] * weight - costs[at] * degree
            score /= volumes[at] + degree if len(volumes) else 1.0
            margin = 1e-9 * abs(score)  # within rounding, stay; or take the lowest label
            if score < best_score - margin or weight == 0:
                continue
            if score > best_score + margin or (best != own and label < best):
                best, best_score = label, score
        choices[index] = best


@reducing_kernel
def _add_inside(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    nodes: Indices,
    labels: Indices,
    shares: Singles,
    sums: Out[Doubles],
) -> None:
    """Add up, by cluster, these nodes' edges within it, each times the other end's share."""
    for node in nodes:
        inside = 0.0
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            is_same = (np.uint64(labels[ids[k]] ^ labels[node]) - np.uint64(1)) >> np.uint64(63)
            share = shares[ids[k]] * np.int64(is_same)  # a comparison would become a branch
            inside += share if weights is None else share * weights[k]
        sums[labels[node]] += inside


def attach(graph: Adjacency, labels: Indices, clusters: int, wanting: Flags) -> Indices:
    """Collective. Labels, with each wanting node that a cluster reaches in its heaviest one."""
    labels, waiting = graph.halo.extended(labels.copy()), wanting.copy()
    nodes, by_weight = np.flatnonzero(waiting).astype(np.uint32), np.ones(clusters)
    while anywhere(graph.comm, len(nodes) > 0):
        choices = np.empty(len(nodes), np.uint32)
        _choose(
            *graph.lists,
            graph.degrees,
            nodes,
            labels,
            by_weight,
            0 * by_weight,
            _NONE,
            _NONE,
            choices,
        )
        labels[nodes] = choices
        graph.halo.refresh(labels)
        placed = nodes[choices < clusters]
        waiting[placed] = False
        nodes = np.flatnonzero(graph.neighbours_of(placed) & waiting).astype(np.uint32)
    return labels[: graph.count]


class _Polisher:
    """The labels, and each cluster's sums, kept up to date as nodes move. Collective throughout."""

    def __init__(self, graph: Adjacency, labels: Indices, clusters: int, min_size: int) -> None:
        self.graph, self.clusters, self.min_size = graph, clusters, min_size
        self.labels = graph.halo.extended(labels.copy())
        self.nodes = [
            (side.start + np.flatnonzero(labels[side] < clusters)).astype(np.uint32)
            for side in graph.sides
        ]
        self.sizes = np.array([self._sums(labels[nodes]) for nodes in self.nodes])
        self.volumes = np.array([self._sums(labels[n], graph.degrees[n]) for n in self.nodes])
        self.twice = np.full(graph.halo.size, 2, np.float32)
        self.inside = self._inside(self.nodes[0], self.twice) / (3 - len(graph.sides))

    def _sums(self, labels: Indices, values: Array | None = None) -> Doubles:
        return reduced(self.graph.comm, np.bincount(labels, values, self.clusters).astype(float))

    def _inside(self, nodes: Indices, shares: Singles) -> Doubles:
        """The volume that these nodes' edges add within each cluster."""
        sums = np.zeros(self.clusters)
        _add_inside(*self.graph.lists, nodes, self.labels, shares, sums)
        return reduced(self.graph.comm, sums)

    def kept_inside(self) -> float:
        """K less the normalized cut."""
        return float((self.inside / self.volumes.sum(axis=0)).sum())

    def _scoring(self, goal: Goal, side: int) -> tuple[Doubles, Doubles, Doubles]:
        if goal == "cut":
            volumes = self.volumes.sum(axis=0)
            return np.full(self.clusters, 2.0), self.inside / volumes, volumes
        # A degree-corrected block model: a rate within each cluster, and one between clusters.
        mine, others = self.volumes[side], self.volumes[-1 - side]
        inside = self.inside / len(self.volumes)
        between = (mine.sum() - inside.sum()) / (mine.sum() * others.sum() - mine @ others)
        between = max(between, 1e-9 / mine.sum())
        within = np.maximum(inside / (mine * others), between)
        return np.log(within / between), others * (within - between), _NONE

    def _sparing(self, side: int, old: Indices, new: Indices) -> Flags:
        """Which moves may go ahead: none out of a cluster that they would leave too small."""
        going = np.ones(len(old), bool)
        needed = np.maximum(1, self.min_size - (self.sizes.sum(axis=0) - self.sizes[side]))
        while True:
            leaving = self._sums(old[going])
            starved = (self.sizes[side] - leaving + self._sums(new[going]) < needed) & (leaving > 0)
            if not starved.any():
                return going
            going &= ~starved[old]

    def move(self, goal: Goal, side: int, nodes: Indices, restlessness: Doubles) -> int:
        """Let these nodes, all of one side, move at once. Returns how many did."""
        graph, choices = self.graph, np.empty(len(nodes), np.uint32)
        _choose(
            *graph.lists,
            graph.degrees,
            nodes,
            self.labels,
            *self._scoring(goal, side),
            restlessness,
            choices,
        )
        movers = np.flatnonzero(choices != self.labels[nodes])
        movers = movers[self._sparing(side, self.labels[nodes[movers]], choices[movers])]
        nodes, new = nodes[movers], choices[movers]
        old, degrees, shares = self.labels[nodes], graph.degrees[nodes], self.twice
        if len(graph.sides) == 1:  # an edge between two movers is met from both ends
            shares = shares.copy()
            shares[nodes] = 1
            graph.halo.refresh(shares)
        self.inside -= self._inside(nodes, shares)
        self.labels[nodes] = new
        graph.halo.refresh(self.labels)
        self.inside += self._inside(nodes, shares)
        self.sizes[side] += self._sums(new) - self._sums(old)
        self.volumes[side] += self._sums(new, degrees) - self._sums(old, degrees)
        return total(graph.comm, len(nodes))

    def one_round(self, goal: Goal, number: int, heat: float) -> int:
        """With `heat`, nodes also make moves that lose up to that many of their mean edges."""
        graph, moves = self.graph, 0
        for side, nodes in enumerate(self.nodes):
            batches = [nodes]
            if len(self.nodes) == 1:
                lots = (draws(graph.tags["identity"][nodes], 2 * number) + 1) * _BATCHES // 2
                batches = [nodes[lots == lot] for lot in range(_BATCHES)]
            for batch in batches:
                restlessness = _NONE
                if heat:
                    luck = draws(graph.tags["identity"][batch], 2 * number + 1) ** 4
                    restlessness = heat * luck * graph.degrees[batch] / graph.lengths()[batch]
                moves += self.move(goal, side, batch, restlessness)
        return moves


def polish(graph: Adjacency, labels: Indices, clusters: int, goal: Goal, min_size: int) -> Indices:
    """Collective. Better labels. Every cluster keeps `min_size` nodes, and some of each side.

    A one-sided graph's cut is annealed: a border in a mesh can only straighten through moves that
    gain nothing.
    """
    polisher, rounds = _Polisher(graph, labels, clusters, min_size), _ROUNDS[goal]
    best = polisher.kept_inside()
    for number in range(rounds):
        progress(f"polishing, round {number + 1} of {rounds}")
        heat = _HEAT * max(0, 0.9 - number / rounds) * (goal == "cut" and len(graph.sides) == 1)
        moves = polisher.one_round(goal, number, heat)
        if goal == "likelihood" or polisher.kept_inside() > best + 1e-9:
            labels, best = polisher.labels[: graph.count].copy(), polisher.kept_inside()
        if not moves and not heat:
            break
    return labels
