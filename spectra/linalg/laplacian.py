"""The Laplacian of a connected graph: its degrees, and products with its adjacency matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np

from spectra.compiled import Doubles, Indices
from spectra.graph.adjacency import Adjacency
from spectra.linalg.products import multiply
from spectra.parallel.agree import totals
from spectra.parallel.ownership import Ownership

Product = Callable[[Doubles], None]  # writes into its argument


class Laplacian:
    """Collective throughout, and so is `destroy`.

    With a `background` b, every two nodes i and j (of different sides, if there are two) are also
    joined by an edge of weight b[i] + b[j]. Regularization and teleportation both take this form.
    """

    def __init__(
        self, graph: Adjacency, normalized: bool = True, background: Doubles | None = None
    ) -> None:
        self.graph, self.normalized, self.background = graph, normalized, background
        self.degrees = graph.degrees
        self._endings: list[Callable[[], None]] = []
        if background is not None:
            self.degrees, ones = graph.degrees.copy(), np.ones(graph.count)
            for side, nodes in enumerate(graph.sides):
                self._add_background(side, ones, self.degrees[nodes])

    def _add_background(self, side: int, x: Doubles, result: Doubles) -> None:
        if (background := self.background) is not None:
            mine, other = self.graph.sides[side], self.graph.sides[-1 - side]
            plain, weighted = totals(self.graph.comm, x[other].sum(), background[other] @ x[other])
            result += plain * background[mine] + weighted

    def _on_board(self, offsets: Indices, x: Doubles) -> Product:
        """In the two-dimensional distribution."""
        from spectra.linalg.checkerboard import Checkerboard  # it has kernels to load

        graph, entries = self.graph, slice(offsets[0], offsets[-1])
        board = Checkerboard(
            Ownership.of_counts(graph.comm, len(offsets) - 1),
            offsets.astype(np.int64) - offsets[0],
            graph.global_ids()[entries],
            None if graph.weights is None else graph.weights[entries].astype(float),
            graph.owners,
        )
        self._endings.append(board.destroy)
        return lambda result: np.copyto(result, board.multiply(x[: graph.count]))

    def product(self, side: int, x: Doubles) -> Product:
        """One side of A x, for whatever `x` holds at each call. It has room for the ghosts."""
        graph, nodes = self.graph, self.graph.sides[side]
        offsets, is_shared = graph.offsets[nodes.start : nodes.stop + 1], graph.comm.size > 1
        is_on_board = graph.checkerboard and is_shared
        if is_on_board:
            edges = self._on_board(offsets, x)
        else:
            edges = partial(multiply, offsets, graph.ids, graph.weights, x)

        def whole(result: Doubles) -> None:
            if not is_on_board:
                graph.halo.refresh(x)
            edges(result)
            self._add_background(side, x, result)

        return whole if is_shared or self.background is not None else edges

    def destroy(self) -> None:
        """Ends the products made so far."""
        while self._endings:
            self._endings.pop()()
