"""Cutting a numbering into ranges of equal cost, for any number of parts."""

import numpy as np

from spectra.compiled import Longs
from spectra.graph.graph import Graph
from spectra.parallel.agree import Comm, reduced
from spectra.parallel.ownership import Ownership


def listed_links(graph: Graph) -> Longs:
    """How many links each of this rank's nodes lists. Both sides of a bipartite graph do."""
    lengths = np.diff(graph.offsets)
    return lengths if graph.nodes.row_count is None else np.maximum(lengths, graph.out_degrees)


def equal_ranges(comm: Comm, offsets: Longs, costs: tuple[float, float], parts: int) -> Longs:
    """Collective. The bounds that `Ownership.of_costs` would give these rows on `parts` ranks.

    The offsets are running sums already, so a search in them needs no pass over the nodes.
    """
    nodes, links = (Ownership.of_counts(comm, each) for each in (len(offsets) - 1, offsets[-1]))
    per_node, per_link = costs if links.total else (1.0, 0.0)
    marks = np.arange(parts + 1) / parts * (per_node * nodes.total + per_link * links.total)
    below = np.zeros(parts + 1, np.int64)
    for bit in reversed(range(nodes.count.bit_length())):
        more = np.minimum(below + (1 << bit), nodes.count)
        link = links.start + (offsets[more - 1] + offsets[more]) / 2
        is_below = per_node * (nodes.start + more - 0.5) + per_link * link < marks
        below[is_below] = more[is_below]
    below[-1] = nodes.count
    return reduced(comm, below)
