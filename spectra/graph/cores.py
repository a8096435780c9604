"""The K-core: what is left when nodes with fewer than K neighbours are peeled, again and again."""

import numpy as np

from spectra.compiled import Flags, Indices, Longs, Out, kernel
from spectra.errors import InputError
from spectra.graph.adjacency import Adjacency
from spectra.graph.build import build_graph
from spectra.graph.edges import EdgeBlock, Edges, Nodes
from spectra.graph.graph import Graph
from spectra.graph.rearrange import renumber_sources, symmetric_pattern
from spectra.graph.spreading import adjacency_of
from spectra.parallel.agree import anywhere, total
from spectra.parallel.columns import take
from spectra.parallel.exchange import place
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import counted, note


@kernel
def _peel(offsets: Indices, ids: Indices, k: int, left: Out[Longs], alive: Out[Flags]) -> bool:
    """Peel as far as this rank can alone. `left` counts neighbours; ghosts' counts go negative."""
    stack, height = np.empty(len(alive), np.uint32), 0
    for node in range(len(alive)):
        if alive[node] and left[node] < k:
            alive[node], stack[height] = False, node
            height += 1
    peeled_any = height > 0
    while height:
        height -= 1
        for neighbour in ids[offsets[stack[height]] : offsets[stack[height] + 1]]:
            left[neighbour] -= 1
            if neighbour < len(alive) and alive[neighbour] and left[neighbour] < k:
                alive[neighbour], stack[height] = False, neighbour
                height += 1
    return peeled_any


def nonempty_core(graph: Adjacency, k: int) -> Flags:
    """Collective. Which of this rank's nodes are in the k-core. Refuses a k that leaves none."""
    left, alive = np.zeros(graph.halo.size, np.int64), np.ones(graph.count, bool)
    left[: graph.count] = graph.lengths()
    while anywhere(graph.comm, _peel(graph.offsets, graph.ids, min(k, 2**31), left, alive)):
        graph.halo.collect(left)
        left[graph.count :] = 0
    if not anywhere(graph.comm, alive.any()):
        raise InputError(f"--core {k} peels every node away; give a smaller number")
    return alive


def _subgraph(graph: Graph, kept: Flags) -> Graph:
    comm, nodes, chosen = graph.comm, graph.nodes, np.flatnonzero(kept)
    owners = Ownership.of_counts(comm, len(chosen))
    new_ids = np.full(len(kept), owners.total, np.uint32)
    new_ids[chosen] = owners.ids()
    renumber_sources(graph, new_ids)
    blocks = []
    for sources, targets, weights in graph.blocks():
        block = EdgeBlock(sources, new_ids[targets - np.uint32(graph.owners.start)], weights)
        is_kept = np.maximum(*block[:2]) < owners.total
        blocks.append(
            block.select(is_kept & ((block.sources <= block.targets) | (not graph.undirected)))
        )
    rows = None if nodes.row_count is None else total(comm, np.sum(kept & ~nodes.is_column()))
    stood = nodes.file_positions
    stood = None if stood is None else Sorting(comm, [stood[chosen]]).positions()
    weighted = graph.take_links()[2] is not None
    edges = Edges(
        Nodes(owners, take(nodes.names, chosen), rows, stood), blocks, weighted, graph.undirected
    )
    return build_graph(edges)[0]


def core_of(graph: Graph, k: int) -> Graph:
    """Collective. Consumes the graph. For peeling, links count both ways and self-loops do not."""
    adjacency, _ = adjacency_of(symmetric_pattern(graph), (1.0, 1.0))
    (kept,) = place(graph.owners, adjacency.tags["node"], nonempty_core(adjacency, k))
    adjacency.destroy()
    note(f"--core {k} peeled {counted(total(graph.comm, np.sum(~kept)), 'node')}")
    return _subgraph(graph, kept)
