"""Putting a graph in the order, and on the ranks, that the user asked for."""

from dataclasses import replace

import numpy as np

from spectra.distribute.orders import at_random, by_degree, lacks_locality
from spectra.graph.graph import Graph
from spectra.graph.rearrange import redistributed, renumbered
from spectra.options import Distribution
from spectra.parallel.agree import largest, totals
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import note

_SLACK = 1.005  # an imbalance that is not worth moving links for


def in_file_order(graph: Graph) -> Graph:
    """Collective. Undo any reordering. Consumes the graph."""
    if graph.nodes.file_positions is None:
        return graph
    graph = renumbered(graph, graph.nodes.file_positions)
    graph.nodes = replace(graph.nodes, file_positions=None)
    return graph


def ordered(graph: Graph, distribution: Distribution, for_storing: bool) -> Graph:
    """Collective. Consumes the graph.

    Reordering costs more than one solve gains by it, so `auto` does it only for storing.
    """
    order = distribution.order
    if order == "auto" and for_storing and graph.nodes.row_count is None and lacks_locality(graph):
        order = "degree"
        note("ordered the nodes by degree, as the given order has no locality")
    if order == "file":
        graph = in_file_order(graph)
    elif order == "degree":
        graph = renumbered(graph, by_degree(graph))
    if distribution.partition == "random":
        graph = renumbered(graph, at_random(graph))
    return graph


def balanced(graph: Graph, distribution: Distribution) -> Graph:
    """Collective. Each rank gets an equal share of the cost. Consumes the graph."""
    per_node, per_link = distribution.costs()
    mine = per_node * graph.owners.count + per_link * len(graph.sources)
    if largest(graph.comm, mine) <= _SLACK * totals(graph.comm, mine)[0] / graph.comm.size:
        return graph
    costs = per_node + per_link * np.diff(graph.offsets)
    return redistributed(graph, Ownership.of_costs(graph.comm, costs))


def imbalances(graph: Graph) -> dict[str, float]:
    """Collective. The largest share of any rank, over the mean share."""
    shares = np.array(graph.comm.allgather((graph.owners.count, len(graph.sources))))
    rows, links = (float(each.max() / each.mean()) if each.any() else 1.0 for each in shares.T)
    return {"rows_imbalance": rows, "nnz_imbalance": links}
