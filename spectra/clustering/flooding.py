"""A quick proof that a part is connected, but for crumbs. It saves looking for its components.

A flood starts at the node with most edges. Each dry node looks along its list only as far as the
first wet neighbour, so in a graph with hubs most edges are never read.
"""

from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from spectra.compiled import Bytes, Indices, Longs, Out, kernel, prefetcher
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import reduced, total

_MOST_PASSES = 8  # a mesh would need hundreds
_NODES_AHEAD = 16
_prefetch = prefetcher()


class Flood(NamedTuple):
    wet: Bytes  # a node's group, if it is connected to the group's hub; or else 0
    dry: Longs  # the nodes of any group that are not


@kernel
def _find_hubs(offsets: Indices, groups: Bytes, first: int, hubs: Out[Longs]) -> None:
    """For each group, the longest list's length in the high half and its node in the low half."""
    hubs[:] = -1
    for node, group in enumerate(groups):
        hub = np.int64(offsets[node + 1] - offsets[node]) << 32 | first + node
        if hub > hubs[group]:
            hubs[group] = hub


@kernel
def _spill(offsets: Indices, ids: Indices, groups: Bytes, hub: int, wet: Out[Bytes]) -> None:
    """Wet the hub's neighbours on this rank, and theirs until an edge for each node is read."""
    group = wet[hub] = groups[hub]
    budget = last = len(groups) - 1
    for node in ids[offsets[hub] : offsets[hub + 1]]:
        if node <= last and groups[node] == group:
            wet[node] = group
            if budget > 0:
                budget -= offsets[node + 1] - offsets[node]
                for other in ids[offsets[node] : offsets[node + 1]]:
                    near = np.uint64(min(other, last))
                    wet[near] |= group * ((groups[near] == group) & (other <= last))


@kernel
def _spread(offsets: Indices, ids: Indices, groups: Bytes, dry: Out[Longs], wet: Out[Bytes]) -> int:
    """One pass over the `dry` nodes. Those that stay so are moved up, and counted."""
    count, one = 0, np.uint64(1)
    for index in range(len(dry)):
        _prefetch(ids, offsets[np.uint64(dry[min(index + _NODES_AHEAD, len(dry) - 1)])])
        node = np.uint64(dry[index])
        k, stop, group = np.uint64(offsets[node]), np.uint64(offsets[node + one]), groups[node]
        met = wet[node]
        while k < stop:
            for lane in range(4):  # so that the first test mostly passes, and is predicted
                met |= wet[ids[min(k + np.uint64(lane), stop - one)]]
            if met & group:
                break
            k += np.uint64(4)
        wet[node] = met & group
        dry[count] = node
        count += not met & group
    return count


def flooded(graph: Adjacency, groups: Bytes) -> Flood | None:
    """Collective. Of groups 1 and 2. None if that would take many passes."""
    comm, first, count = graph.comm, graph.owners.start, graph.count
    hubs, wet = np.empty(3, np.int64), np.zeros(graph.halo.size, np.uint8)
    _find_hubs(graph.offsets, groups, first, hubs)
    for hub in reduced(comm, hubs, MPI.MAX).tolist()[1:]:
        if 0 <= (node := (hub & 0xFFFFFFFF) - first) < count:
            _spill(graph.offsets, graph.ids, groups, node, wet)
    dry, earlier = (groups > wet[:count]).nonzero()[0], -1
    for _ in range(_MOST_PASSES):
        graph.halo.refresh(wet)
        dry = dry[: _spread(graph.offsets, graph.ids, groups, dry, wet)]
        if (left := total(comm, len(dry))) in (0, earlier):
            return Flood(wet[:count], dry)
        earlier = left
    return None
