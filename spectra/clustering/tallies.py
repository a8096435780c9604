"""The weight within and between clusters."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Indices, Longs, Out, Singles, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Narrowed
from spectra.parallel.agree import Comm, reduced
from spectra.parallel.exchange import grouped
from spectra.parallel.sort import Sorting


class Between(NamedTuple):
    """This rank's share of the weight between clusters `first` <= `second`, each edge once."""

    first: Longs
    second: Longs
    weight: Doubles

    @classmethod
    def merged(cls, comm: Comm, a: Longs, b: Longs, weights: Doubles) -> "Between":
        """Collective. Sorted, with the repeats of a pair added up."""
        pairs = np.minimum(a, b) << 32 | np.maximum(a, b)
        sorting = Sorting(comm, [pairs])
        pairs, inverse = np.unique(sorting.apply(pairs), return_inverse=True)
        sums = np.bincount(inverse, sorting.apply(weights), len(pairs)).astype(float)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, sums)

    def inside_and_cut(self, comm: Comm, clusters: int) -> tuple[Doubles, Doubles]:
        """Collective. For every cluster, the weight within it and the weight that leaves it."""
        sums, crosses = np.zeros((2, clusters)), self.first != self.second
        np.add.at(sums, (crosses.astype(int), self.first), self.weight)
        np.add.at(sums[1], self.second[crosses], self.weight[crosses])
        inside, cut = reduced(comm, sums)
        return inside, cut


@kernel
def _tally(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    labels: Indices,
    order: Indices,
    counts: Longs,
    inside: Out[Doubles],
    degrees: Out[Doubles],
) -> tuple[Longs, Doubles]:
    """Pairs of clusters and their weights, from nodes grouped by label. The last label is none."""
    none = len(counts) - 1
    room = min(len(ids), none * (none + 1) // 2) + 1
    pairs, sums, found = np.empty(room, np.int64), np.empty(room), 0
    into, first = np.zeros(none + 1), 0
    is_met, met = np.zeros(none + 1, np.bool_), np.empty(none + 2, np.uint32)
    for cluster in range(none):
        count = np.uint64(0)
        for node in order[first : first + counts[cluster]]:
            degree = 0.0
            for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                met[count] = label = labels[ids[k]]
                count += np.uint64(not is_met[label])
                is_met[label] = True
                weight = 1.0 if weights is None else weights[k]
                into[label] += weight
                degree += weight * (label != none)
            degrees[node] += degree
            inside[node] += into[cluster]
            into[cluster] = 0.0
        for label in met[:count]:
            if cluster < label < none:
                pairs[found], sums[found] = cluster << 32 | label, into[label]
                found += 1
            into[label], is_met[label] = 0.0, False
        first += counts[cluster]
    return pairs[:found], sums[:found]


def tally(
    graph: Adjacency, left_out: Narrowed, labels: Indices, clusters: int
) -> tuple[Between, Doubles, Doubles]:
    """Collective. Also each node's weight into its own cluster, and into any.

    Edges to nodes that have no cluster count nowhere.
    """
    extended, (order, counts) = graph.halo.extended(labels), grouped(labels, clusters + 1)
    inside, degrees = np.zeros((2, graph.count))
    layers = [graph.weights] + [left_out.residues] * (left_out.residues is not None)
    found = [
        _tally(graph.offsets, graph.ids, weights, extended, order, counts, inside, degrees)
        for weights in layers
    ]
    within = np.bincount(labels, inside, clusters + 1)[:clusters] / 2
    mine = np.flatnonzero(within)
    pairs, sums = map(np.concatenate, zip(*found, (mine << 32 | mine, within[mine]), strict=True))
    between = Between.merged(graph.comm, pairs >> 32, pairs & 0xFFFFFFFF, sums * left_out.unit)
    return between, inside * left_out.unit, degrees * left_out.unit
