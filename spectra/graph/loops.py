"""Looking for self-loops, which is far quicker than building a graph again without them."""

import numpy as np

from spectra.compiled import Indices, Longs, kernel
from spectra.graph.graph import Graph
from spectra.parallel.agree import anywhere


@kernel
def _has_loops(offsets: Longs, sources: Indices, start: int) -> bool:
    for node in range(len(offsets) - 1):
        for k in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            if sources[k] == start + node:
                return True
    return False


def has_loops(graph: Graph) -> bool:
    """Collective."""
    return anywhere(graph.comm, _has_loops(graph.offsets, graph.sources, graph.owners.start))
