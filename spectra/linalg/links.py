"""A graph's links as a matrix to take singular vectors and eigenvectors of."""

import math

import numpy as np

from spectra.compiled import Array, Doubles, Indices
from spectra.graph.adjacency import Adjacency
from spectra.graph.build import translate
from spectra.graph.graph import Graph
from spectra.graph.rearrange import redistributed
from spectra.linalg.checkerboard import Checkerboard
from spectra.linalg.gram import add_gram
from spectra.linalg.layout import move_rows, sort_windows
from spectra.linalg.sweeps import multiply
from spectra.linalg.transposed import add_transposed
from spectra.parallel.agree import anywhere, largest, total
from spectra.parallel.exchange import fetch, shift
from spectra.parallel.halo import Halo, localize
from spectra.parallel.ownership import Ownership

_ROW_COST = 4  # in links


class LinkMatrix:
    """M = A^T / `unit`: a row for each node with in-links, and a column for each with out-links.

    `for_laplacian`, every node has both, in the same place, and self-loops are left out.
    Collective throughout. It consumes the graph, and must be destroyed.
    """

    def __init__(self, graph: Graph, for_laplacian: bool = False) -> None:
        self.comm = comm = graph.comm
        # A bipartite graph's links all lie with its later nodes, and its sources with the others.
        is_lopsided = graph.nodes.row_count is not None and not graph.undirected and comm.size > 1
        if is_lopsided:
            lengths = np.diff(graph.offsets)
            costs = lengths + _ROW_COST * (lengths > 0)
            graph = redistributed(graph, Ownership.of_costs(comm, costs))
        self.nodes, self.dropped_loops, self.unit = graph.nodes, 0, 1.0
        ghosts = self._lay_out(graph, for_laplacian)
        if self.weights is not None:  # so that squares neither overflow nor vanish
            self.unit = 2.0 ** (math.frexp(largest(comm, self.weights.max(initial=0)))[1] - 1)
            self.weights /= self.unit
        self._rows = self.offsets[:-1], self.offsets[1:], self.ids, self.weights
        self.rows, self.columns = Ownership.of_counts(comm, len(self._row_nodes)), self._sources
        if is_lopsided:
            self.columns = Ownership.even(comm, self._sources.total)
            table = np.append(self._sources.ids(), ghosts)
            ghosts = localize(self.columns, table)
            translate(self.ids, table)
        self.halo = Halo(self.columns, ghosts)
        self._x, self._pairs = np.empty(self.halo.size), np.empty(2 * self.halo.size)
        self._board = None
        if graph.checkerboard and comm.size > 1:
            links = self.offsets.astype(np.int64), self.halo.global_ids()[self.ids], self.weights
            self._board = Checkerboard(self.rows, *links, self.columns)

    def _lay_out(self, graph: Graph, for_laplacian: bool) -> Indices:
        """Sort the rows by length and number the columns. Returns the columns that are ghosts."""
        offsets, self.ids, self.weights = graph.take_links()
        linking = np.ones_like(graph.out_degrees) if for_laplacian else graph.out_degrees
        count = int(np.count_nonzero(linking))
        self._sources = Ownership.of_counts(self.comm, count)
        ghosts = localize(graph.owners, self.ids)
        order, slots = sort_windows(offsets, linking, count)
        ghosts = fetch(graph.owners, slots + np.uint32(self._sources.start), ghosts)
        loops = np.zeros(count, np.float32)
        slots = np.append(slots, np.arange(count, count + len(ghosts), dtype=np.uint32))
        move_rows(offsets, order, slots, self.ids, self.weights, loops, 0)
        lengths = np.diff(offsets).astype(np.uint32).take(order)
        if for_laplacian and anywhere(self.comm, loops.any()):
            self._drop_loops(lengths)
        is_row = slice(None) if for_laplacian else lengths > 0
        self._row_nodes, self._column_nodes = order[is_row], order[linking.take(order) > 0]
        self.offsets = np.append(np.uint32(0), lengths[is_row].cumsum(dtype=np.uint32))
        return ghosts

    def _drop_loops(self, lengths: Indices) -> None:
        is_loop = self.ids == np.arange(len(lengths), dtype=np.uint32).repeat(lengths)
        lengths[self.ids[is_loop]] -= 1
        self.ids = self.ids[~is_loop]
        self.weights = None if self.weights is None else self.weights[~is_loop]
        self.dropped_loops = total(self.comm, np.count_nonzero(is_loop))

    def on_columns(self, by_node: Array) -> Array:
        return shift(by_node.take(self._column_nodes), self._sources, self.columns)

    def from_columns(self, x: Doubles) -> Doubles:
        """By node, with 0 for those that have no column."""
        by_node = np.zeros(self.nodes.owners.count)
        by_node[self._column_nodes] = shift(x, self.columns, self._sources)
        return by_node

    def from_rows(self, y: Doubles) -> Doubles:
        """By node, with 0 for those that have no row."""
        by_node = np.zeros(self.nodes.owners.count)
        by_node[self._row_nodes] = y
        return by_node

    def _extended(self, x: Doubles, scales: Doubles | None) -> Doubles:
        if scales is None:
            self._x[: len(x)] = x
        else:
            np.multiply(x, scales, out=self._x[: len(x)])
        if not self._board:
            self.halo.refresh(self._x)
        return self._x

    def multiply(
        self, x: Doubles, scales: Doubles | None = None, result: Doubles | None = None
    ) -> Doubles:
        """M diag(scales) x"""
        result = np.empty(self.rows.count) if result is None else result
        extended = self._extended(x, scales)
        if self._board:
            result[:] = self._board.multiply(extended[: len(x)])
        else:
            multiply(*self._rows, extended, result)
        return result

    def multiply_transposed(self, y: Doubles) -> Doubles:
        if self._board:
            return self._board.multiply_transposed(y)
        sums = np.zeros(self.halo.size)
        add_transposed(*self._rows, y, sums)
        return self.halo.collect(sums)

    def gram(
        self,
        x: Doubles,
        result: Doubles,
        scales: Doubles | None = None,
        factors: Doubles | None = None,
    ) -> None:
        """result = diag(scales) M^T diag(factors) M diag(scales) x"""
        if self._board:
            y = self.multiply(x, scales)
            sums = self.multiply_transposed(y if factors is None else factors * y)
        else:
            self._pairs.view(np.complex128)[:] = self._extended(x, scales)  # the sums get 0
            factors = np.empty(0) if factors is None else factors
            add_gram(self.offsets, self.ids, self.weights, factors, self._pairs)
            self._x[:] = self._pairs[1::2]
            sums = self.halo.collect(self._x)
        np.multiply(sums, 1.0 if scales is None else scales, out=result)

    def pattern(self) -> Adjacency:
        """A graph of this rank's columns and then its rows, which list the edges. To destroy."""
        columns, owners = self.columns, Ownership(self.comm, self.columns.bounds + self.rows.bounds)
        ghosts = self.halo.ghosts + self.rows.bounds[columns.rank_of(self.halo.ghosts)]
        table = np.arange(self.halo.size, dtype=np.uint32)
        table[columns.count :] += np.uint32(self.rows.count)
        offsets = np.append(np.zeros(columns.count, np.uint32), self.offsets)
        translate(ids := self.ids.copy(), table)
        return Adjacency(Halo(owners, ghosts.astype(np.uint32)), offsets, ids, None)

    def destroy(self) -> None:
        self.halo.destroy()
        if self._board:
            self._board.destroy()
        del self.ids, self.weights, self._rows, self._board, self._pairs
