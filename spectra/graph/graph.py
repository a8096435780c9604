"""The distributed graph: each rank holds a range of nodes and the links that lead into them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spectra.compiled import Doubles, Indices, Longs
from spectra.graph import edges
from spectra.graph.edges import EdgeBlock, Nodes
from spectra.parallel.agree import Comm, total
from spectra.parallel.ownership import Ownership


@dataclass(eq=False)
class Graph:
    """The transposed adjacency matrix, in compressed rows.

    The links into this rank's node i come from `sources[offsets[i]:offsets[i + 1]]`: global ids,
    ascending and distinct. Weights are positive. An undirected graph holds both directions.

    The links are most of a job's memory, so a function that says it *consumes* a graph reuses or
    frees them; only `nodes` is valid afterwards.
    """

    nodes: Nodes
    offsets: Longs
    sources: Indices
    weights: Doubles | None
    out_degrees: Indices
    undirected: bool = False
    checkerboard: bool = False  # products are to use the two-dimensional distribution

    @property
    def owners(self) -> Ownership:
        return self.nodes.owners

    @property
    def comm(self) -> Comm:
        return self.nodes.owners.comm

    def link_count(self) -> int:
        """Collective."""
        return total(self.comm, len(self.sources))

    def duplicate(self) -> "Graph":
        """A graph to consume in place of this one. Consuming writes to the links alone."""
        weights = None if self.weights is None else self.weights.copy()
        return replace(self, sources=self.sources.copy(), weights=weights)

    def take_links(self) -> tuple[Longs, Indices, Doubles | None]:
        """Consume the graph: hand over its offsets, sources and weights."""
        links = self.offsets, self.sources, self.weights
        del self.offsets, self.sources, self.weights
        return links

    def blocks(self) -> Iterator[EdgeBlock]:
        """This rank's links, by target and then by source."""
        for rows, links in row_chunks(self.offsets):
            ids = np.arange(rows.start, rows.stop, dtype=np.uint32) + np.uint32(self.owners.start)
            targets = np.repeat(ids, np.diff(self.offsets[rows.start : rows.stop + 1]))
            weights = None if self.weights is None else self.weights[links]
            yield EdgeBlock(self.sources[links], targets, weights)


def row_chunks(offsets: Longs, size: int = 0) -> Iterator[tuple[slice, slice]]:
    """Runs of whole rows with about `size` links, or a block, each: the rows, and their links."""
    marks = np.arange(0, offsets[-1], size or edges.BLOCK_LINKS)
    firsts = np.unique(np.searchsorted(offsets, marks, side="right") - 1).tolist()
    for first, stop in pairwise([*firsts, len(offsets) - 1]):
        yield slice(first, stop), slice(offsets[first], offsets[stop])
