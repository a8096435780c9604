"""The transposes of the passes in `sweeps`. They scatter, so they are slower."""

import numpy as np

from spectra.compiled import Doubles, Indices, Out, kernel


@kernel
def add_transposed(
    starts: Indices,
    stops: Indices,
    ids: Indices,
    weights: Doubles | None,
    x: Doubles,
    sums: Out[Doubles],
) -> None:
    """sums += M^T x"""
    for row in range(len(x)):
        value = x[row]
        for k in range(np.uint64(starts[row]), np.uint64(stops[row])):
            sums[ids[k]] += value if weights is None else weights[k] * value


@kernel
def sweep_transposed(
    starts: Indices,
    stops: Indices,
    ids: Indices,
    weights: Doubles | None,
    scale: Doubles,
    x: Out[Doubles],
) -> None:
    """Solve (I - diag(scale) L)^T z = x in place, where L is M below its diagonal."""
    for row in range(len(x) - 1, -1, -1):
        passed = scale[row] * x[row]
        for k in range(starts[row], stops[row]):
            if ids[k] < row:
                x[ids[k]] += passed if weights is None else weights[k] * passed
