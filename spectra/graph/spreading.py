"""Laying an `Adjacency` out over ranks, so that each has an equal share of each side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectra.compiled import Array, Doubles, Indices, Longs, Out, Singles, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.build import check_link_counts, drain, translate
from spectra.graph.graph import Graph, row_chunks
from spectra.parallel.agree import Comm, anywhere, largest, reduced
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import Route, counts_to_receive, in_step, shift, swap_into
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership

Costs = tuple[float, float]  # of a node, and of an entry in its list
_SLACK = 1.4  # an imbalance that is not worth moving edges for
_BLOCK = 1 << 17  # entries handled at a time, in cache
_LIGHTEST = 2.0**-100  # of the heaviest edge: lighter ones would vanish in single precision


class _Move:
    """Each side, cut into ranges of equal cost for `ranks`. Collective throughout."""

    def __init__(self, comm: Comm, sides: Sequence[slice], costs: Array, ranks: range) -> None:
        self._comm = comm
        self._cuts = [
            (
                side,
                Ownership.of_counts(comm, side.stop - side.start),
                Ownership.of_costs(comm, costs[side], ranks),
            )
            for side in sides
        ]
        self.owners = Ownership(comm, np.sum([new.bounds for *_, new in self._cuts], axis=0))
        self.row_count = self._cuts[0][2].count if len(sides) > 1 else None

    def _leaps(self) -> list[Longs]:
        """For each side and new rank, what turns an index within the side into a global id."""
        firsts, leaps = self.owners.bounds[:-1], []
        for *_, new in self._cuts:
            leaps.append(firsts - new.bounds[:-1])
            firsts = firsts + np.diff(new.bounds)
        return leaps

    def new_ids(self) -> Indices:
        """What this rank's nodes will be called."""
        pieces = [
            old.ids() + np.repeat(leaps, old.overlaps(new))
            for (_, old, new), leaps in zip(self._cuts, self._leaps(), strict=True)
        ]
        return np.concatenate(pieces).astype(np.uint32)

    def renumber(self, ids: Indices) -> None:
        """In place, ids that count all rows and then all columns."""
        if len(self._cuts) == 2 and self._comm.size > 1:
            (*_, rows), (*_, columns) = self._cuts
            ranges = Ownership(self._comm, np.append(rows.bounds, rows.total + columns.bounds[1:]))
            row_leaps, column_leaps = self._leaps()
            leaps = np.append(row_leaps, column_leaps - rows.total).astype(np.uint32)
            for start in range(0, len(ids), _BLOCK):
                block = ids[start : start + _BLOCK]
                block += leaps.take(ranges.rank_of(block))

    def nodes(self, values: Array) -> Array:
        return np.concatenate([shift(values[side], old, new) for side, old, new in self._cuts])

    def entries(self, offsets: Array, values: Array) -> Array:
        """Values that belong to the entries of the nodes' lists."""
        comm, plans = self._comm, []
        if comm.size == 1:
            return values
        for side, old, new in self._cuts:
            bounds = offsets[side.start + offsets_of(old.overlaps(new))].astype(np.int64)
            sent = np.diff(bounds)
            plans.append((values[bounds[0] : bounds[-1]], sent, counts_to_receive(comm, sent)))
        ends = offsets_of(np.array([received.sum() for *_, received in plans]))
        result = np.empty(ends[-1], values.dtype)
        for plan, start, stop in zip(plans, ends, ends[1:], strict=False):
            swap_into(comm, *plan, result[start:stop])
        return result


def _costs(lengths: Array, costs: Costs) -> Doubles:
    return costs[0] + costs[1] * lengths


def moved(graph: Adjacency, costs: Costs, ranks: range, comm: Comm | None) -> Adjacency | None:
    """Collective. The graph on some of its `ranks`, which pass their own `comm`. Destroys it."""
    lengths = graph.lengths()
    move = _Move(graph.comm, graph.sides, _costs(lengths, costs), ranks)
    translate(graph.ids, graph.halo.extended(move.new_ids()))
    offsets = offsets_of(move.nodes(lengths))
    check_link_counts(move.owners, int(offsets[-1]))
    ids = move.entries(graph.offsets, graph.ids)
    weights = None if graph.weights is None else move.entries(graph.offsets, graph.weights)
    tags = {name: move.nodes(values) for name, values in graph.tags.items()}
    graph.destroy()
    if comm is None:
        return None
    owners = Ownership(comm, move.owners.bounds[ranks.start : ranks.stop + 1])
    halo = Halo(owners, localize(owners, ids))
    return Adjacency(
        halo, offsets.astype(np.uint32), ids, weights, move.row_count, tags, graph.checkerboard
    )


def rebalanced(graph: Adjacency, costs: Costs) -> Adjacency:
    """Collective. The graph, moved if its ranks' shares have drifted apart."""
    comm = graph.comm
    if comm.size == 1:
        return graph
    shares = np.zeros((len(graph.sides), comm.size))
    shares[:, comm.rank] = [_costs(graph.lengths()[side], costs).sum() for side in graph.sides]
    if reduced(comm, shares).max(axis=1).sum() <= _SLACK * shares.sum() / comm.size:
        return graph
    return moved(graph, costs, range(comm.size), comm) or graph


@kernel
def _append(
    nodes: Indices,
    neighbours: Indices,
    cursors: Out[Indices],
    ids: Out[Indices],
    slots: Out[Indices],
) -> None:
    for k in range(len(nodes)):
        slots[k] = slot = cursors[nodes[k]]
        cursors[nodes[k]] += 1
        ids[slot] = neighbours[k]


def _with_rows(owners: Ownership, offsets: Longs, rows: int, entries: list[Array]) -> list[Array]:
    """The ids, and any weights, of both sides' lists, given the columns' alone."""
    comm, column_offsets = owners.comm, offsets[rows:] - offsets[rows]
    whole = [np.empty(offsets[-1], values.dtype) for values in entries]
    for values, both in zip(entries, whole, strict=True):
        both[offsets[rows] :] = values
    cursors, columns = offsets[:rows].astype(np.uint32), owners.ids()[rows:]
    for nodes, chunk in in_step(comm, row_chunks(column_offsets, _BLOCK), (slice(0, 0),) * 2):
        route = Route(comm, owners.rank_of(entries[0][chunk]))
        lengths = np.diff(column_offsets[nodes.start : nodes.stop + 1])
        arrivals = route.send(entries[0][chunk]) - np.uint32(owners.start)
        slots = np.empty(len(arrivals), np.uint32)
        _append(arrivals, route.send(columns[nodes].repeat(lengths)), cursors, whole[0], slots)
        for values, both in zip(entries[1:], whole[1:], strict=True):
            both.put(slots, route.send(values[chunk]))
    return whole


class Narrowed(NamedTuple):
    """What single precision left out: a true weight is `unit * (weight + residue)`."""

    unit: float = 1.0
    residues: Singles | None = None


def _narrowed(comm: Comm, weights: Doubles) -> tuple[float, list[Array]]:
    """The unit, and the weights with their residues if there are any."""
    unit = 2.0 ** (math.frexp(largest(comm, weights.max(initial=0)))[1] - 1)
    weights /= unit
    narrow = np.maximum(weights, _LIGHTEST, dtype=np.float32)
    weights -= narrow
    return unit, [narrow, weights.astype(np.float32)] if anywhere(comm, weights.any()) else [narrow]


def adjacency_of(graph: Graph, costs: Costs, **tags: Array) -> tuple[Adjacency, Narrowed]:
    """Collective. Consumes the graph, which is bipartite, or undirected without self-loops.

    Besides `tags`, each node is tagged with its id in the graph, as "node".
    """
    comm, old = graph.comm, graph.owners
    old_offsets, ids, weights = graph.take_links()
    lengths = np.diff(old_offsets) + (0 if graph.undirected else graph.out_degrees)
    rows = old.count - int(graph.nodes.is_column().sum())
    sides = [slice(0, rows), slice(rows, old.count)][: 1 + (graph.nodes.row_count is not None)]
    move = _Move(comm, sides, _costs(lengths, costs), range(comm.size))
    offsets = offsets_of(move.nodes(lengths))
    check_link_counts(move.owners, int(offsets[-1]))
    move.renumber(ids)
    unit, entries = (1.0, []) if weights is None else _narrowed(comm, weights)
    entries.insert(0, ids)
    del ids, weights
    entries = [move.entries(old_offsets, values) for values in drain(entries)]
    if not graph.undirected:
        entries = _with_rows(move.owners, offsets, move.row_count or 0, entries)
    narrow, residues = (*entries[1:], None, None)[:2]
    halo = Halo(move.owners, localize(move.owners, entries[0]))
    tags = {name: move.nodes(values) for name, values in (tags | {"node": old.ids()}).items()}
    lists = offsets.astype(np.uint32), entries[0], narrow
    adjacency = Adjacency(halo, *lists, move.row_count, tags, graph.checkerboard)
    return adjacency, Narrowed(unit, residues)
