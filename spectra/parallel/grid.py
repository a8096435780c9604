"""Ranks as a grid, filled row by row, for the two-dimensional distribution."""

import math

from spectra.compiled import Array


def grid_shape(ranks: int) -> tuple[int, int]:
    """The squarest grid, with no more columns than rows. A prime count gives one column."""
    columns = max(each for each in range(1, math.isqrt(ranks) + 1) if ranks % each == 0)
    return ranks // columns, columns


def holders(row_ranks: Array, column_ranks: Array, ranks: int) -> Array:
    """Which of `ranks` holds each entry, given the owners of its row and of its column."""
    columns = grid_shape(ranks)[1]
    return row_ranks - row_ranks % columns + column_ranks % columns
