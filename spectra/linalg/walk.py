"""The random walk on a graph, as a distributed matrix that stores only its pattern."""

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Array, Doubles, Indices, Out, kernel, reducing_kernel
from spectra.errors import InputError
from spectra.graph.build import translate
from spectra.graph.graph import Graph
from spectra.linalg import checkerboard
from spectra.linalg.lanes import BlockHalo, aligned_zeros, at, blocks_for, put, zero_of
from spectra.linalg.layout import move_rows, sort_windows
from spectra.linalg.sweeps import additions_in_a_row, multiply
from spectra.linalg.transposed import add_transposed
from spectra.parallel import grid
from spectra.parallel.agree import anywhere, largest
from spectra.parallel.columns import offsets_of
from spectra.parallel.exchange import fetch
from spectra.parallel.halo import Halo, Traffic, localize, traffic
from spectra.parallel.ownership import Ownership


@kernel
def _add_weights(ids: Indices, weights: Doubles, sums: Out[Doubles]) -> None:
    """Kahan sums, so that the error bound need not allow for long columns."""
    lost = np.zeros(len(sums))
    for k in range(len(ids)):
        node = ids[k]
        term = weights[k] - lost[node]
        updated = sums[node] + term
        lost[node] = (updated - sums[node]) - term
        sums[node] = updated


@kernel
def _divide_weights(ids: Indices, weights: Out[Doubles], sums: Doubles) -> None:
    for k in range(len(ids)):
        weights[k] /= sums[ids[k]]


@blocks_for("x", "per_link", "change")
@reducing_kernel
def _spread(x: Doubles, divisors: Indices, per_link: Out[Doubles], change: Out[Doubles]) -> None:
    """per_link = x / divisors. `change` gets the 1-norm of what that added."""
    norm = zero_of(x)
    for k in range(len(x)):
        value = at(x, k) / np.int32(divisors[k])
        norm += abs(value - at(per_link, k))
        put(per_link, k, value)
    put(change, 0, norm)


def _to_probabilities(owners: Ownership, ghosts: Indices, ids: Indices, weights: Doubles) -> None:
    halo = Halo(owners, ghosts)
    sums = np.zeros(halo.size)
    _add_weights(ids, weights, sums)
    overflow = anywhere(owners.comm, not np.isfinite(halo.collect(sums)).all())
    halo.refresh(sums)
    halo.destroy()
    if overflow:
        raise InputError("the weights of a node's links add up to infinity; scale them down")
    _divide_weights(ids, weights, sums)


class Walk:
    """P^T, where P[j, i] is the chance of following the link from j to i. Collective throughout.

    Dangling nodes pass nothing on, so vectors cover only the `count` linking nodes of this rank,
    in the order of `layout`. P^T = M / divisors, column by column: without weights M is the bare
    pattern and the divisors are out-degrees; with them, M holds probabilities and they are 1.

    On a checkerboard, `rows` lack the links that other ranks of the grid row hold, and `fold`
    brings their sums. Links between a rank's own nodes are always in `rows`.

    It consumes the graph, and must be destroyed.
    """

    def __init__(self, graph: Graph) -> None:
        self.comm = comm = graph.comm
        offsets, ids, weights = graph.take_links()
        borrowed, grid_columns = None, 1
        if graph.checkerboard and (grid_columns := grid.grid_shape(comm.size)[1]) > 1:
            offsets, ids, weights, borrowed = checkerboard.tile_of(
                graph.owners, offsets, ids, weights, graph.owners
            )
        ghosts = localize(graph.owners, ids)
        if weights is not None:
            _to_probabilities(graph.owners, ghosts, ids, weights)

        self.count = count = int(np.count_nonzero(graph.out_degrees))
        self.owners = Ownership.of_counts(comm, count)
        order, slots = sort_windows(offsets, graph.out_degrees, count)
        self.halo = BlockHalo(
            self.owners, fetch(graph.owners, slots + np.uint32(self.owners.start), ghosts)
        )
        slots = np.append(slots, np.arange(count, self.halo.size, dtype=np.uint32))
        self.slots = slots[: len(order)]
        self.weights = weights
        self.loops = np.zeros(count, np.float32)  # M's diagonal, which only preconditioners need
        starts, stops = move_rows(offsets, order, slots, ids, self.weights, self.loops)
        longest = int((stops - starts).max(initial=0))
        self.fold = None
        if borrowed is not None:
            translate(ids[offsets[len(order)] :], slots)
            borrowed = fetch(graph.owners, self.slots + np.uint32(graph.owners.start), borrowed)
            self.fold = checkerboard.Fold(graph.owners, borrowed, offsets[len(order) :], ids)
            longest = max(longest, self.fold.longest)
        del offsets, order

        self.rows = starts[:count], stops[:count], ids
        self._dangling_rows = starts[count:], stops[count:], ids
        self.divisors = np.ones(count, np.uint32)
        if weights is None:
            self.divisors[:] = self.split(graph.out_degrees)[0]
        self.roundings = additions_in_a_row(int(largest(comm, longest))) + grid_columns - 1
        self.roundings += 0 if weights is None else comm.size + 3
        self.passes = 0  # over the links, by anyone
        self._per_link, self._product = np.zeros(self.halo.size), np.zeros(count)

    def split(self, values: Array) -> tuple[Array, Array]:
        """Values for this rank's nodes, as those of the linking nodes and of the dangling ones."""
        by_slot = np.empty_like(values)
        by_slot[self.slots] = values
        return by_slot[: self.count], by_slot[self.count :]

    def product(self, x: Doubles) -> Doubles:
        """P^T x on the linking nodes, for a vector or a block, valid until the next call.

        A solver's residual and the proof of its error need the same product, so the last one is
        remembered.
        """
        if x.shape != self._product.shape:
            self._per_link = aligned_zeros((self.halo.size, *x.shape[1:]))
            self._product = aligned_zeros(x.shape)
        _spread(x, self.divisors, self._per_link, change := np.empty((1, *x.shape[1:])))
        if anywhere(self.comm, change.any()):
            self.halo.refresh(self._per_link)
            multiply(*self.rows, self.weights, self._per_link, self._product)
            if self.fold:
                self._product += self.fold.sums(self.weights, self._per_link)[: self.count]
            self.passes += 1
        return self._product

    def whole_product(self, x: Doubles) -> tuple[Doubles, Doubles]:
        """P^T x on the linking nodes, as `product` gives it, and on the dangling ones."""
        linking, dangling = self.product(x), np.empty((len(self.slots) - self.count, *x.shape[1:]))
        multiply(*self._dangling_rows, self.weights, self._per_link, dangling)
        if self.fold:
            dangling += self.fold.sums(self.weights, self._per_link)[self.count :]
        return linking, dangling

    def transposed_product(self, x: Doubles) -> Doubles:
        """P x among the linking nodes."""
        sums = np.zeros(self.halo.size)
        add_transposed(*self.rows, self.weights, x, sums)
        if self.fold:
            self.fold.add_transposed(self.weights, np.pad(x, (0, len(self.slots) - len(x))), sums)
        self.passes += 1
        return self.halo.collect(sums) / self.divisors

    def assembled(self, damping: float) -> PETSc.Mat:
        """I - damping P^T as an AIJ matrix, which takes 12 bytes a link and more while built.

        It has only the links in `rows`, which is enough for a preconditioner.
        """
        from scipy import sparse  # slow to import, and only these preconditioners need it

        starts, stops, ids = self.rows
        offsets = offsets_of(stops - starts)
        links = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
        values = self.halo.extended(1 / self.divisors)[ids[links]]
        if self.weights is not None:
            values *= self.weights[links]
        columns = self.halo.global_ids()[ids[links]]
        shape = self.count, self.owners.total
        walk = sparse.csr_array((values, columns, offsets), shape)
        ones = np.ones(self.count), self.owners.ids(), np.arange(self.count + 1)
        system = sparse.csr_array(ones, shape) - damping * walk
        system.sort_indices()
        csr = system.indptr.astype(PETSc.IntType), system.indices.astype(PETSc.IntType), system.data
        return PETSc.Mat().createAIJ((shape, shape), csr=csr, comm=self.comm)

    def traffic(self) -> Traffic:
        """What a product sends."""
        return traffic(self.halo, self.fold.halo if self.fold else None)

    def destroy(self) -> None:
        self.halo.destroy()
        if self.fold:
            self.fold.destroy()
