"""The same links, arranged another way. Collective; a graph is consumed unless it says not."""

from dataclasses import replace

import numpy as np

from spectra.compiled import Indices
from spectra.graph.build import build_graph, shifted_nodes
from spectra.graph.edges import EdgeBlock, Edges, Nodes
from spectra.graph.graph import Graph
from spectra.graph.ids import translate
from spectra.graph.rows import check_link_counts
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import all_to_all, place, shift
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership


def renumber_sources(graph: Graph, new_ids: Indices) -> None:
    """In place, where `new_ids` are those of this rank's nodes. The targets stay as they are."""
    halo = Halo(graph.owners, localize(graph.owners, graph.sources))
    translate(graph.sources, halo.extended(new_ids))
    halo.destroy()


def as_edges(graph: Graph, new_ids: Indices | None = None) -> Edges:
    """The links as input for the builder, each node renumbered if `new_ids` is given.

    An undirected graph gives each edge once, marked as symmetric.
    """
    nodes, weighted = graph.nodes, graph.weights is not None
    if new_ids is not None:
        renumber_sources(graph, new_ids)
        names, stood = place(graph.owners, new_ids, nodes.names, nodes.in_file())
        nodes = replace(nodes, names=names, file_positions=stood)
    blocks = []
    for block in graph.blocks():
        if new_ids is not None:
            block.targets[:] = new_ids[block.targets - np.uint32(graph.owners.start)]
        blocks.append(block.select(block.sources <= block.targets) if graph.undirected else block)
    graph.take_links()
    return Edges(nodes, blocks, weighted, graph.undirected)


def renumbered(graph: Graph, new_ids: Indices) -> Graph:
    """This rank's node i becomes node `new_ids[i]`."""
    return build_graph(as_edges(graph, new_ids))[0]


def reversed_links(graph: Graph) -> Graph:
    if graph.undirected:
        return graph
    edges = as_edges(graph)
    edges.blocks = list(map(EdgeBlock.reversed, edges.blocks))
    return build_graph(edges)[0]


def unnamed(owners: Ownership) -> Nodes:
    """Nodes for a graph that is only worked on, never shown."""
    return Nodes(owners, owners.ids().astype(np.int64))


def redistributed(graph: Graph, owners: Ownership) -> Graph:
    """The same numbering, cut into other ranges."""
    old, comm = graph.owners, graph.comm
    if old.matches(owners):
        return graph
    offsets, sources, weights = graph.take_links()
    new_offsets = offsets_of(shift(np.diff(offsets), old, owners))
    check_link_counts(owners, int(new_offsets[-1]))
    sent = np.diff(offsets[offsets_of(old.overlaps(owners))])
    return Graph(
        shifted_nodes(graph.nodes, owners),
        new_offsets,
        all_to_all(comm, sources, sent),
        None if weights is None else all_to_all(comm, weights, sent),
        shift(graph.out_degrees, old, owners),
        graph.undirected,
        graph.checkerboard,
    )
