"""The cosine between one node's links and those of every other, and what its peers suggest."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Doubles
from spectra.errors import InputError
from spectra.graph.graph import Graph, row_chunks
from spectra.linalg.sweeps import multiply
from spectra.linalg.transposed import add_transposed
from spectra.parallel.agree import largest, totals
from spectra.parallel.halo import Halo, localize

_WIDEST_SPAN = 1e150  # of weights whose squares can be summed
_DIGITS = 13


class Likeness(NamedTuple):
    """Of this rank's nodes; 0 for the node itself, and for what it is linked with already."""

    cosines: Doubles
    suggestions: Doubles | None


class _Links:
    """Products with the adjacency matrix and its transpose. Collective; consumes the graph."""

    def __init__(self, graph: Graph) -> None:
        self._out_degrees = graph.out_degrees
        self._offsets, self._sources, self._weights = graph.take_links()
        self.halo, self.unit = Halo(graph.owners, localize(graph.owners, self._sources)), 1.0
        bounds = self._offsets.astype(np.uint32)
        self._starts, self._stops = bounds[:-1], bounds[1:]
        if self._weights is not None:
            self.unit = largest(graph.comm, self._weights.max(initial=0))
            if -largest(graph.comm, -self._weights.min(initial=np.inf)) < self.unit / _WIDEST_SPAN:
                raise InputError("the weights span over 150 powers of ten; drop the lightest links")
            self._weights /= self.unit

    def along(self, x: Doubles) -> Doubles:
        """For each node, the weighted sum of x over the links that lead in."""
        sums, known = np.empty(self.halo.owned), self.halo.extended(x)
        multiply(self._starts, self._stops, self._sources, self._weights, known, sums)
        return sums

    def against(self, x: Doubles) -> Doubles:
        """The same over the links that lead out. It visits only links into nodes where x != 0."""
        rows, sums = np.flatnonzero(x), np.zeros(self.halo.size)
        lists = self._starts[rows], self._stops[rows], self._sources, self._weights
        add_transposed(*lists, x[rows], sums)
        return self.halo.collect(sums)

    def out_of(self, node: int) -> Doubles:
        """For each node, the weight of the link to it from the one with this global id."""
        place = np.flatnonzero(self.halo.global_ids() == node).astype(np.uint32)
        weights = np.zeros(self.halo.owned)
        if len(place):
            links = np.flatnonzero(self._sources == place[0])
            rows = self._offsets.searchsorted(links, "right") - 1
            weights[rows] = 1 if self._weights is None else self._weights[links]
        return weights

    def squares(self, inward: bool) -> Doubles:
        """For each node, the sum of the squared weights of its links."""
        if self._weights is None:
            return (self._stops - self._starts if inward else self._out_degrees).astype(np.float64)
        sums, ones = np.zeros(self.halo.size), np.ones(self.halo.size)
        for rows, links in row_chunks(self._offsets, 1 << 16):
            first = np.uint32(links.start)
            lists = self._starts[rows] - first, self._stops[rows] - first, self._sources[links]
            if inward:
                multiply(*lists, self._weights[links] ** 2, ones, sums[rows])
            else:
                add_transposed(*lists, self._weights[links] ** 2, ones[rows], sums)
        return self.halo.collect(sums)


def _rounded(scores: Doubles) -> Doubles:
    """In place. Scores that differ only by the order of a sum then tie, and go by name."""
    found = np.flatnonzero(scores)
    powers = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(scores[found]))).clip(max=300)
    scores[found] = np.round(scores[found] * powers) / powers
    return scores


def likeness(graph: Graph, node: int, inward: bool, suggest: bool) -> Likeness:
    """Collective. Consumes the graph. `inward` compares the links that lead into nodes.

    A suggestion is the mean weight of the peers' links to a node, each peer counting by its cosine.
    """
    comm, itself, links = graph.comm, graph.owners.ids() == node, _Links(graph)
    to_peers, from_peers = (links.along, links.against) if inward else (links.against, links.along)
    own = links.against(itself.astype(np.float64)) if inward else links.out_of(node)
    cosines, squares = to_peers(own), links.squares(inward)
    (own_square,) = totals(comm, squares[itself].sum())
    cosines[itself] = 0
    peers = np.flatnonzero(cosines)
    cosines[peers] /= np.sqrt(squares[peers]) * np.sqrt(own_square)
    suggestions = None
    if suggest:
        suggestions = from_peers(cosines)
        suggestions *= links.unit / (totals(comm, cosines.sum())[0] or 1)
        suggestions[own > 0] = 0
        _rounded(suggestions)
    links.halo.destroy()
    return Likeness(_rounded(cosines), suggestions)
