"""The weight within and between clusters."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles, Indices, Longs, Out, Singles, kernel, reducing_kernel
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


@reducing_kernel
def _add_by_node(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    labels: Indices,
    none: int,
    inside: Out[Doubles],
    degrees: Out[Doubles],
) -> None:
    for node in range(len(inside)):
        if labels[node] != none:
            within = clustered = 0.0
            for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                label, weight = np.int64(labels[ids[k]]), 1.0 if weights is None else weights[k]
                # Signs of differences: comparisons would become branches.
                within -= weight * (((label ^ labels[node]) - 1) >> 63)
                clustered -= weight * ((label - none) >> 63)
            inside[node] += within
            degrees[node] += clustered


@kernel
def _sum_by_pair(
    offsets: Indices,
    ids: Indices,
    weights: Singles | None,
    labels: Indices,
    order: Indices,
    counts: Longs,
    pairs: Out[Longs],
    sums: Out[Doubles],
) -> int:
    """From nodes grouped by label, the last label being none. Returns how many pairs there are."""
    none, first, found = len(counts) - 1, 0, 0
    into = np.zeros(4 * len(counts))  # four sums a label, so that additions need not queue
    met_by = np.zeros(len(counts), np.uint32)
    met = np.empty(len(counts), np.uint32)
    for cluster in range(none):
        count = 0
        for node in order[first : first + counts[cluster]]:
            for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                label = np.uint64(labels[ids[k]])
                if met_by[label] <= cluster:
                    met_by[label], met[count] = cluster + 1, label
                    count += 1
                slot = np.uint64(4) * label + (k & np.uint64(3))
                into[slot] += 1.0 if weights is None else weights[k]
        for other in met[:count]:
            pairs[found], sums[found] = cluster << 32 | other, 0.0
            for lane in range(4 * other, 4 * other + 4):
                sums[found] += into[lane]
                into[lane] = 0.0
            found += other != none
        first += counts[cluster]
    return found


def weights_by_node(
    graph: Adjacency, labels: Indices, clusters: int, *layers: Singles | None
) -> tuple[Doubles, Doubles]:
    """Each node's weight into its own cluster, and into any. `labels` include the ghosts'."""
    inside, degrees = np.zeros(graph.count), np.zeros(graph.count)
    for weights in layers:
        _add_by_node(graph.offsets, graph.ids, weights, labels, clusters, inside, degrees)
    return inside, degrees


def tally(
    graph: Adjacency, left_out: Narrowed, labels: Indices, clusters: int
) -> tuple[Between, Doubles, Doubles]:
    """Collective. Also each node's weight into its own cluster, and into any.

    Edges to nodes that have no cluster count nowhere.
    """
    listing = graph.sides[0]  # of a bipartite graph, the rows' lists hold each edge once
    groups, labels = grouped(labels[listing], clusters + 1), graph.halo.extended(labels)
    room = min(int(graph.offsets[listing.stop]), clusters**2) + 1
    layers, found = [graph.weights] + [left_out.residues] * (left_out.residues is not None), 0
    pairs, sums = np.empty(len(layers) * room, np.int64), np.empty(len(layers) * room)
    for weights in layers:
        lists = graph.offsets, graph.ids, weights
        found += _sum_by_pair(*lists, labels, *groups, pairs[found:], sums[found:])
    pairs, sums = pairs[:found], sums[:found]
    inside, degrees = weights_by_node(graph, labels, clusters, *layers)
    sums *= left_out.unit * (len(graph.sides) / 2)
    between = Between.merged(graph.comm, pairs >> 32, pairs & 0xFFFFFFFF, sums)
    return between, inside * left_out.unit, degrees * left_out.unit
