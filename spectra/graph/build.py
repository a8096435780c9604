"""The one builder: readers, generators and rearrangements all turn edges into a graph here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from spectra.compiled import Doubles, Flags, Indices, Longs, Out, kernel
from spectra.errors import InputError
from spectra.graph.edges import EdgeBlock, Edges, Nodes
from spectra.graph.graph import Graph, row_chunks
from spectra.parallel.agree import Comm, anywhere, largest, reduced, total
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import Route, in_step, shift
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership, check_index_width
from spectra.parallel.stages import progress

Duplicates = Literal["once", "sum", "max"]
NO_WEIGHTS = np.empty(0)  # what a kernel gets for an unweighted graph
_HISTOGRAM_BITS = 14
_FEW_FOREIGN = 1 / 8
_T = TypeVar("_T")


@dataclass
class Tally:
    """What building left out, over all ranks."""

    merged: int = 0
    self_loops: int = 0
    zero_weights: int = 0


@kernel
def count_ids(ids: Indices, start: int, shift: int, counts: Out[Longs]) -> None:
    """A histogram: bin b counts the ids with `(id - start) >> shift == b`."""
    for node in ids:
        counts[np.uint64((node - start) >> shift)] += 1


@kernel
def translate(ids: Out[Indices], table: Indices) -> None:
    """ids = table[ids], in place."""
    for k in range(len(ids)):
        ids[k] = table[ids[k]]


@kernel
def _find_foreign(targets: Indices, start: int, count: int, found: Out[Indices]) -> int:
    """The positions of the targets that this rank does not own. Returns how many they are."""
    size = np.uint64(0)
    for k in range(len(targets)):
        found[size] = k
        size += np.uint64(np.uint64(targets[k] - start) >= np.uint64(count))
    return int(size)


@kernel
def _count_rows(targets: Indices, start: int, lengths: Out[Longs]) -> None:
    for target in targets:
        row = np.uint64(target - start)
        if row < np.uint64(len(lengths)):
            lengths[row] += 1


@kernel
def _fill_rows(
    sources: Indices,
    targets: Indices,
    weights: Doubles,
    start: int,
    cursors: Out[Indices],
    row_sources: Out[Indices],
    row_weights: Out[Doubles],
) -> None:
    for k in range(len(sources)):
        row = np.uint64(targets[k] - start)
        if row < np.uint64(len(cursors)):
            slot = cursors[row]
            cursors[row] = slot + 1
            row_sources[slot] = sources[k]
            if len(weights):
                row_weights[slot] = weights[k]


@kernel
def rows_ascend(offsets: Longs, sources: Indices, strictly: bool) -> bool:
    """Whether every row is sorted."""
    for row in range(len(offsets) - 1):
        links = sources[offsets[row] : offsets[row + 1]]
        descents = 0
        for k in range(len(links) - 1):
            descents += links[k] + strictly > links[k + 1]
        if descents:
            return False
    return True


@kernel
def _merge_repeats(
    offsets: Out[Longs], sources: Out[Indices], weights: Out[Doubles], start: int, rule: Flags
) -> tuple[int, int]:
    """Close up sorted rows in place. Returns how many links went, and how many were loops."""
    adding, maximum = rule
    kept = loops = begin = 0
    for row in range(len(offsets) - 1):
        previous = -1
        for k in range(begin, offsets[row + 1]):
            if sources[k] != previous:
                previous = sources[kept] = sources[k]
                if len(weights):
                    weights[kept] = weights[k]
                kept += 1
                continue
            loops += previous == start + row
            if adding:
                weights[kept - 1] += weights[k]
            elif maximum:
                weights[kept - 1] = max(weights[kept - 1], weights[k])
        begin, offsets[row + 1] = offsets[row + 1], kept
    return begin - kept, loops


def drain(items: list[_T]) -> Iterator[_T]:
    """The items in order, each dropped from the list as it goes, so that it can be freed."""
    items.reverse()
    while items:
        yield items.pop()


def _balanced_owners(edges: Edges, both_ways: bool, costs: tuple[float, float]) -> Ownership:
    """Ranges of about equal cost, from a coarse histogram of where the links lead."""
    comm, count = edges.nodes.owners.comm, edges.nodes.owners.total
    if comm.size == 1:
        return edges.nodes.owners
    bits = max(0, count.bit_length() - _HISTOGRAM_BITS - comm.size.bit_length())
    histogram = np.zeros((count >> bits) + 1, np.int64)
    for block in edges.blocks:
        for ids in block[:2] if both_ways else [block.targets]:
            count_ids(ids, 0, bits, histogram)
    bin_costs = costs[0] * (1 << bits) + costs[1] * reduced(comm, histogram)
    bins = Ownership.of_costs(comm, bin_costs[: 0 if comm.rank else None])
    return Ownership(comm, np.minimum(bins.bounds << bits, count))


def _cleaned(
    blocks: Iterable[EdgeBlock], both_ways: bool, drop_loops: bool, tally: Tally
) -> Iterator[EdgeBlock]:
    for block in blocks:
        if block.weights is not None and not block.weights.all():
            tally.zero_weights += int(np.count_nonzero(block.weights == 0))
            block = block.select(block.weights != 0)
        if drop_loops:
            tally.self_loops += int(np.count_nonzero(block.sources == block.targets))
            block = block.select(block.sources != block.targets)
        if both_ways:
            # One direction first, so that both meet the repeats of an edge in the same order.
            low, high = np.minimum(*block[:2]), np.maximum(*block[:2])
            yield (block := EdgeBlock(low, high, block.weights))
            loops = low == high
            block = (block.select(~loops) if loops.any() else block).reversed()
        yield block


def _delivered(owners: Ownership, blocks: Iterable[EdgeBlock], weighted: bool) -> list[EdgeBlock]:
    """Send links to the owners of their targets. They arrive in file order.

    A block whose links mostly stay is not copied, so it still has the others, to be passed over.
    """
    comm = owners.comm
    if comm.size == 1:
        return list(blocks)
    by_sender: list[list[EdgeBlock]] = [[] for _ in range(comm.size)]
    moved = 0
    for block in in_step(comm, blocks, EdgeBlock.empty(weighted)):
        foreign = np.empty(len(block.targets), np.uint32)
        count = _find_foreign(block.targets, owners.start, owners.count, foreign)
        if count < _FEW_FOREIGN * len(foreign):
            by_sender[comm.rank].append(block)
            block = block.select(foreign[:count])
        route = Route(comm, owners.rank_of(block.targets))
        weights = route.send(block.weights) if weighted else None
        arrived = EdgeBlock(route.send(block.sources), route.send(block.targets), weights)
        ends = offsets_of(route.received)
        for sender in np.flatnonzero(route.received):
            by_sender[sender].append(arrived.select(slice(ends[sender], ends[sender + 1])))
        moved += len(block.sources)
        progress(f"{moved:,} links sent from rank 0")
    return [block for blocks in by_sender for block in blocks]


def _sort_rows(offsets: Longs, sources: Indices, weights: Doubles | None) -> None:
    """Sort each row by source, in place. Repeats of a weighted link keep their order."""
    for rows, links in row_chunks(offsets):
        bounds = offsets[rows.start : rows.stop + 1]
        if rows_ascend(bounds, sources, False):
            continue
        progress(f"sorting links, {links.start / offsets[-1]:.0%}")
        keys = np.repeat(np.arange(len(bounds) - 1) << 32, np.diff(bounds))
        keys |= sources[links]
        if weights is None:
            keys.sort()
            sources[links] = keys
        else:
            order = np.argsort(keys, kind="stable")
            sources[links], weights[links] = keys[order], weights[links][order]


def compressed_rows(
    owners: Ownership, blocks: Iterable[EdgeBlock], weighted: bool
) -> tuple[Longs, Indices, Doubles | None]:
    """Collective. The offsets, sources and weights of the links into this rank's nodes.

    Each row is in file order, and still has its repeats.
    """
    arrived = _delivered(owners, blocks, weighted)
    lengths = np.zeros(owners.count, np.int64)
    for block in arrived:
        _count_rows(block.targets, owners.start, lengths)
    offsets = offsets_of(lengths)
    check_link_counts(owners, int(offsets[-1]))
    del lengths
    cursors = offsets[:-1].astype(np.uint32)
    sources, weights = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1] * weighted)
    for block in drain(arrived):
        block_weights = NO_WEIGHTS if block.weights is None else block.weights
        _fill_rows(*block[:2], block_weights, owners.start, cursors, sources, weights)
    return offsets, sources, weights if weighted else None


def check_link_counts(owners: Ownership, links: int) -> None:
    """Collective. Refuse a distribution that gives some rank more links than it can index."""
    check_index_width(owners.total, int(largest(owners.comm, links)), total(owners.comm, links))


def count_out_degrees(owners: Ownership, sources: Indices) -> Indices:
    halo = Halo(owners, localize(owners, sources))
    counts = np.zeros(halo.size, np.int64)
    count_ids(sources, 0, 0, counts)
    if owners.comm.size > 1:  # there and back in place: a copy would raise the peak by a third
        translate(sources, halo.global_ids())
    degrees = halo.collect(counts).astype(np.uint32)
    halo.destroy()
    return degrees


def shifted_nodes(nodes: Nodes, owners: Ownership) -> Nodes:
    """Collective. The same nodes, cut into other ranges."""
    positions = nodes.file_positions
    return replace(
        nodes,
        owners=owners,
        names=shift(nodes.names, nodes.owners, owners),
        file_positions=None if positions is None else shift(positions, nodes.owners, owners),
    )


def _checked_weights(comm: Comm, weights: Doubles | None) -> Doubles | None:
    """Weights that are all 1 are no weights, and the graph takes the faster path."""
    if weights is None or not anywhere(comm, (weights != 1).any()):
        return None
    if anywhere(comm, np.isinf(weights).any()):
        raise InputError("the weights of a repeated link add up to infinity; scale them down")
    return weights


def build_graph(
    edges: Edges,
    *,
    undirected: bool = False,
    duplicates: Duplicates | None = None,
    drop_self_loops: bool = False,
    costs: tuple[float, float] = (1.0, 1.0),
) -> tuple[Graph, Tally]:
    """Collective. Consumes `edges`. Ranks get about equal `costs` (of a node, of a link).

    Repeats count once without weights and add up with them, unless `duplicates` says otherwise;
    "once" keeps the first weight in the file.
    """
    comm, tally = edges.nodes.owners.comm, Tally()
    both_ways = undirected or edges.symmetric
    owners = _balanced_owners(edges, both_ways, costs)
    blocks = _cleaned(drain(edges.blocks), both_ways, drop_self_loops, tally)
    offsets, sources, weights = compressed_rows(owners, blocks, edges.weighted)
    _sort_rows(offsets, sources, weights)

    duplicates = duplicates or ("sum" if edges.weighted else "once")
    repeats = loops = 0
    if anywhere(comm, not rows_ascend(offsets, sources, True)):
        if weights is None and duplicates == "sum":
            weights = np.ones(len(sources))
        rule = np.array([duplicates == "sum", duplicates == "max" and edges.weighted])
        merging = NO_WEIGHTS if weights is None else weights
        repeats, loops = _merge_repeats(offsets, sources, merging, owners.start, rule)
        for array in (sources, merging):
            array.resize(min(len(array), offsets[-1]), refcheck=False)

    merged = total(comm, repeats + loops) // 2 if both_ways else total(comm, repeats)
    graph = Graph(
        shifted_nodes(edges.nodes, owners),
        offsets,
        sources,
        _checked_weights(comm, weights),
        np.diff(offsets).astype(np.uint32) if both_ways else count_out_degrees(owners, sources),
        both_ways,
    )
    return graph, Tally(merged, total(comm, tally.self_loops), total(comm, tally.zero_weights))
