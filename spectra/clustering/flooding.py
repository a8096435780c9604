"""A quick proof that a part is connected, but for crumbs. It saves looking for its components.

A flood starts at the node with most edges. Each dry node looks along its list only as far as the
first wet neighbour, so in a graph with hubs most edges are never read.
"""

import numpy as np
from mpi4py import MPI

from spectra.compiled import Bytes, Indices, Longs, Out, kernel
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import reduced, total

_MOST_PASSES = 8  # a mesh would need hundreds


@kernel
def _find_hubs(offsets: Indices, groups: Bytes, first: int, hubs: Out[Longs]) -> None:
    """For each group, the longest list's length in the high half and its node in the low half."""
    for node, group in enumerate(groups):
        hub = np.int64(offsets[node + 1] - offsets[node]) << 32 | first + node
        if hub > hubs[group]:
            hubs[group] = hub


@kernel
def _spread(offsets: Indices, ids: Indices, groups: Bytes, dry: Out[Longs], wet: Out[Bytes]) -> int:
    """One pass over the `dry` nodes. Those that stay so are moved up, and counted."""
    count = 0
    for node in dry:
        k, stop, group = np.uint64(offsets[node]), np.uint64(offsets[node + 1]), groups[node]
        while k < stop and wet[ids[k]] != group:
            k += np.uint64(1)
        if k < stop:
            wet[node] = group
        elif not wet[node]:
            dry[count] = node
            count += 1
    return count


def flooded(graph: Adjacency, groups: Bytes) -> Bytes | None:
    """Collective. Of groups 1 and 2, the component that holds the group's hub; 0 for other nodes.

    None if that would take many passes.
    """
    comm, owners = graph.comm, graph.owners
    hubs, wet = np.full(3, -1), np.zeros(graph.halo.size, np.uint8)
    _find_hubs(graph.offsets, groups, owners.start, hubs)
    for hub in (reduced(comm, hubs, MPI.MAX)[1:] & 0xFFFFFFFF).tolist():
        if 0 <= (node := hub - owners.start) < owners.count:
            near = graph.ids[graph.offsets[node] : graph.offsets[node + 1]]
            near = near[near < owners.count]
            wet[node] = wet[near[groups[near] == groups[node]]] = groups[node]
    dry, earlier = groups.nonzero()[0], -1
    for _ in range(_MOST_PASSES):
        graph.halo.refresh(wet)
        dry = dry[: _spread(graph.offsets, graph.ids, groups, dry, wet)]
        if (left := total(comm, len(dry))) in (0, earlier):
            return wet[: graph.count]
        earlier = left
    return None
