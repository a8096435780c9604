"""Which cluster a node would rather be in. A label of K, the number of clusters, means none."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Indices, Out, Singles, helper, kernel
from spectra.graph.adjacency import Adjacency

NONE = np.empty(0)
_TINY = 1e-300


class Scoring(NamedTuple):
    """A node of degree d with weight w into cluster k scores it rewards[k] w - costs[k] d.

    With `volumes`, that is divided by the cluster's volume after the node has joined or left.
    """

    rewards: Doubles
    costs: Doubles
    volumes: Doubles = NONE


@helper
def _withdraw(into: Doubles, label: np.uint64) -> float:
    a = np.uint64(4) * label
    b, c, d = a + np.uint64(1), a + np.uint64(2), a + np.uint64(3)
    total = (into[a] + into[b]) + (into[c] + into[d])
    into[a] = into[b] = into[c] = into[d] = 0.0
    return float(total)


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
    leads: Out[Doubles],
) -> None:
    none = np.uint64(len(rewards))
    into = np.zeros(4 * (len(rewards) + 1))  # four sums a label, so that additions need not queue
    for index, node in enumerate(nodes):
        first, stop, degree = np.uint64(offsets[node]), np.uint64(offsets[node + 1]), degrees[node]
        for k in range(first, stop):
            slot = np.uint64(4) * np.uint64(labels[ids[k]]) + (k & np.uint64(3))
            into[slot] += 1.0 if weights is None else weights[k]
        best = own = np.uint64(labels[node])
        best_score = second_score = -np.inf
        at_home = _withdraw(into, own)
        if own != none:
            at_home -= restlessness[index] if len(restlessness) else 0.0
            best_score = rewards[own] * at_home - costs[own] * degree
            if len(volumes):
                best_score /= max(volumes[own] - degree, _TINY)
        _withdraw(into, none)
        # Over all clusters, or over the neighbours' ones: whichever are fewer.
        for turn in range(min(none, stop - first)):
            label = (
                np.uint64(turn) if none <= stop - first else np.uint64(labels[ids[first + turn]])
            )
            weight, at = _withdraw(into, label), min(label, none - np.uint64(1))
            score = rewards[at] * weight - costs[at] * degree
            if len(volumes):
                score /= volumes[at] + degree
            score = min(score, np.copysign(np.inf, weight - _TINY))  # no edge, no score: no branch
            second_score = max(second_score, min(score, best_score))
            margin = 1e-9 * abs(score)  # within rounding, stay; or take the lowest label
            if score + margin >= best_score and (
                score - margin > best_score or (best != own and label < best)
            ):
                best, best_score = label, score
        choices[index], leads[index] = best, best_score - second_score


def choose(
    graph: Adjacency,
    nodes: Indices,
    labels: Indices,
    scoring: Scoring,
    restlessness: Doubles = NONE,
) -> tuple[Indices, Doubles]:
    """For each node, the best of its own and its neighbours' clusters, and its lead in score.

    The lead is infinite if there is no other. `labels` include the ghosts'. With `restlessness`,
    a node underrates its weight into its own cluster by that much.
    """
    choices, leads = np.empty(len(nodes), np.uint32), np.empty(len(nodes))
    _choose(*graph.lists, graph.degrees, nodes, labels, *scoring, restlessness, choices, leads)
    return choices, leads
