"""Laying an `Adjacency` out over ranks, so that each has an equal share of each side."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spectra.compiled import Array, Doubles, Indices, Longs, Out, Singles, kernel
from spectra.graph.adjacency import Adjacency
from spectra.graph.build import check_link_counts, translate
from spectra.graph.edges import EdgeBlock
from spectra.graph.graph import Graph, row_chunks
from spectra.parallel.agree import Comm, anywhere, largest, reduced
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import Route, all_to_all, in_step, shift
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership

Costs = tuple[float, float]  # of a node, and of an entry in its list
_SLACK = 1.15  # an imbalance that is not worth moving edges for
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

    def new_ids(self) -> Indices:
        """What this rank's nodes will be called."""
        firsts, pieces = self.owners.bounds[:-1], []
        for _, old, new in self._cuts:
            pieces.append(old.ids() + np.repeat(firsts - new.bounds[:-1], old.overlaps(new)))
            firsts = firsts + np.diff(new.bounds)
        return np.concatenate(pieces).astype(np.uint32)

    def nodes(self, values: Array) -> Array:
        return np.concatenate([shift(values[side], old, new) for side, old, new in self._cuts])

    def entries(self, offsets: Array, values: Array) -> Array:
        """Values that belong to the entries of the nodes' lists."""
        pieces = []
        for side, old, new in self._cuts:
            bounds = offsets[side.start + offsets_of(old.overlaps(new))].astype(np.int64)
            pieces.append(all_to_all(self._comm, values[bounds[0] : bounds[-1]], np.diff(bounds)))
        filled = [piece for piece in pieces if len(piece)]
        return filled[0] if len(filled) == 1 else np.concatenate(pieces)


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
    given: Doubles | None,
    cursors: Out[Longs],
    ids: Out[Indices],
    weights: Out[Doubles] | None,
) -> None:
    for k in range(len(nodes)):
        slot = np.uint64(cursors[nodes[k]])
        cursors[nodes[k]] += 1
        ids[slot] = neighbours[k]
        if weights is not None and given is not None:
            weights[slot] = given[k]


def _column_blocks(
    first_id: int, offsets: Longs, ids: Indices, weights: Doubles | None
) -> Iterator[EdgeBlock]:
    for nodes, entries in row_chunks(offsets):
        columns = np.arange(first_id + nodes.start, first_id + nodes.stop, dtype=np.uint32)
        columns = np.repeat(columns, np.diff(offsets[nodes.start : nodes.stop + 1]))
        yield EdgeBlock(ids[entries], columns, None if weights is None else weights[entries])


def _with_rows(
    owners: Ownership, offsets: Longs, rows: int, ids: Indices, weights: Doubles | None
) -> tuple[Indices, Doubles | None]:
    """The lists of both sides, given the columns' alone."""
    all_ids = np.empty(offsets[-1], np.uint32)
    all_weights = None if weights is None else np.empty(offsets[-1])
    cursors = offsets[:rows].copy()
    blocks = _column_blocks(owners.start + rows, offsets[rows:] - offsets[rows], ids, weights)
    for block in in_step(owners.comm, blocks, EdgeBlock.empty(weights is not None)):
        route = Route(owners.comm, owners.rank_of(block.sources))
        nodes = route.send(block.sources) - np.uint32(owners.start)
        given = None if weights is None else route.send(block.weights)
        _append(nodes, route.send(block.targets), given, cursors, all_ids, all_weights)
    all_ids[offsets[rows] :] = ids
    if all_weights is not None:
        all_weights[offsets[rows] :] = weights
    return all_ids, all_weights


class Narrowed(NamedTuple):
    """What single precision left out: a true weight is `unit * (weight + residue)`."""

    unit: float = 1.0
    residues: Singles | None = None


def _narrowed(comm: Comm, weights: Doubles) -> tuple[Singles, Narrowed]:
    unit = 2.0 ** (math.frexp(largest(comm, weights.max(initial=0)))[1] - 1)
    weights /= unit
    narrow = weights.astype(np.float32).clip(_LIGHTEST)
    weights -= narrow
    residues = weights.astype(np.float32) if anywhere(comm, weights.any()) else None
    return narrow, Narrowed(unit, residues)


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
    if comm.size > 1:
        halo = Halo(old, localize(old, ids))
        translate(ids, halo.extended(move.new_ids()))
        halo.destroy()
        ids = move.entries(old_offsets, ids)
        weights = None if weights is None else move.entries(old_offsets, weights)
    if not graph.undirected:
        ids, weights = _with_rows(move.owners, offsets, move.row_count or 0, ids, weights)
    narrow, left_out = (None, Narrowed()) if weights is None else _narrowed(comm, weights)
    halo = Halo(move.owners, localize(move.owners, ids))
    tags = {name: move.nodes(values) for name, values in (tags | {"node": old.ids()}).items()}
    bounds = offsets.astype(np.uint32)
    return Adjacency(halo, bounds, ids, narrow, move.row_count, tags, graph.checkerboard), left_out
