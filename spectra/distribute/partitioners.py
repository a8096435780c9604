"""`--partition graph` and `hypergraph`: parts with few links between them."""

import numpy as np

from spectra.compiled import Indices, Longs
from spectra.distribute.coarsening import coarsened
from spectra.distribute.costs import listed_links
from spectra.distribute.sketches import graph_sketch, hypergraph_sketch, narrowed
from spectra.graph.graph import Graph
from spectra.linalg.scotch import scotch_parts
from spectra.options import Distribution
from spectra.parallel.agree import on_root
from spectra.parallel.gathering import on_first_rank
from spectra.parallel.stages import progress

MOST_CLUSTERS = 1 << 14
_COST_STEPS = 1 << 10  # costs are rounded to integers, whose sums do not depend on the rank count


def _node_weights(graph: Graph, distribution: Distribution) -> Longs:
    per_node, per_link = distribution.costs()
    links = listed_links(graph)
    return np.maximum(1, _COST_STEPS * (per_node + per_link * links)).astype(np.int64)


def find_parts(graph: Graph, distribution: Distribution, parts: int) -> tuple[Indices, Indices]:
    """Collective. For this rank's nodes, their parts and their clusters, which lie inside parts.

    Both partitioners halve again and again, so parts with close numbers are close.
    """
    comm, is_graph = graph.comm, distribution.partition == "graph"
    coarse = coarsened(graph, _node_weights(graph, distribution), MOST_CLUSTERS)
    rows = graph_sketch(coarse.graph) if is_graph else hypergraph_sketch(graph, coarse.clusters)
    weights = on_first_rank(comm, coarse.weights)

    def split() -> Indices:
        count = min(parts, len(weights))
        if count < 2 or len(rows.ids) == 0:
            return (parts * (np.cumsum(weights) - weights / 2) / weights.sum()).astype(np.uint32)
        fitting = narrowed(np.minimum(weights, weights.sum() // count))  # no part can hold more
        if is_graph:
            return scotch_parts(*rows, fitting, count)
        from spectra.distribute.hypergraph import hypergraph_parts  # an optional extra

        return hypergraph_parts(rows, fitting, count)

    progress(f"partitioning {coarse.graph.owners.total:,} clusters")
    return on_root(comm, split)[coarse.clusters], coarse.clusters
