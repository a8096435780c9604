"""Renumbering a rank's nodes so that neighbours lie close together in memory.

With scattered ids, nearly every entry of a list misses the cache, in each of a tree's many passes.
A few rounds of votes gather the nodes round hubs, which is enough to halve the time of a pass.
"""

from dataclasses import replace

import numpy as np

from spectra.compiled import Indices, Longs, Out, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.identities import draws
from spectra.graph.spreading import Narrowed
from spectra.parallel.agree import totals
from spectra.parallel.columns import stable_order

_ROUNDS, _VOTERS = 2, 8
_WINDOWS, _WINDOW, _LINE = 16, 4096, 8  # of entries; and the doubles in a cache line
_LONG_LIST = 255


def _is_scattered(graph: Adjacency) -> bool:
    """Collective. Whether most entries read a cache line that those just before them did not."""
    starts = np.arange(_WINDOWS) * len(graph.ids) // _WINDOWS
    windows = [np.sort(graph.ids[start : start + _WINDOW] // _LINE) for start in starts]
    changes = sum(np.count_nonzero(np.diff(lines)) for lines in windows)
    fresh, entries = totals(graph.comm, changes, sum(map(len, windows)))
    return 2 * fresh > entries


@kernel
def _vote(offsets: Indices, ids: Indices, start: int, stop: int, labels: Out[Indices]) -> None:
    """Each node takes the commonest label of its first neighbours; of equals, the highest."""
    votes = np.empty(_VOTERS, np.uint32)
    for node in range(start, stop):
        voters = ids[offsets[node] : offsets[node + 1]][:_VOTERS]
        for k in range(_VOTERS):
            votes[k] = labels[voters[k]] if k < len(voters) else 0
        best = 0
        for k in range(_VOTERS):
            count = 0
            for other in range(_VOTERS):
                count += votes[other] == votes[k]
            best = max(best, count * (votes[k] > 0) << 32 | votes[k])
        labels[node] = best & 0xFFFFFFFF


def _close_order(graph: Adjacency) -> Longs:
    """Collective. This rank's nodes by side, hub and length of list."""
    lengths = graph.lengths()
    standing = (lengths + 1 + draws(graph.tags["identity"], 0) / 2).astype(np.float32)
    labels = graph.halo.extended(standing.view(np.uint32))  # positive floats sort as their bits do
    for side in graph.sides * _ROUNDS:
        _vote(graph.offsets, graph.ids, side.start, side.stop, labels)
        graph.halo.refresh(labels)
    keys = labels[: graph.count] * np.int64(_LONG_LIST + 1) + np.minimum(lengths, _LONG_LIST)
    return np.concatenate([stable_order(keys[side]) + side.start for side in graph.sides])


def with_locality(graph: Adjacency, left_out: Narrowed) -> tuple[Adjacency, Narrowed]:
    """Collective. Both as they are, or renumbered if scattered. Nodes must have an "identity"."""
    if not _is_scattered(graph):
        return graph, left_out
    order = _close_order(graph)
    if left_out.residues is not None:
        residual = replace(graph, weights=left_out.residues, tags={}).of_nodes(order)
        left_out = left_out._replace(residues=residual.weights)
        residual.destroy()
    renumbered = graph.of_nodes(order)
    graph.destroy()
    return renumbered, left_out
