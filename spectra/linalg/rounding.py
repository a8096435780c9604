"""What double precision loses in one operation, for the bounds that allow for it."""

from typing import Any

from numba import float64
from numba.extending import intrinsic

from spectra.compiled import helper

ROUNDING = 2.0**-53  # of the result, at most


@intrinsic  # type: ignore[untyped-decorator]
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return float64(a, b, c), lambda _, builder, __, arguments: builder.fma(*arguments)


@helper
def exact_sum(a: float, b: float) -> tuple[float, float]:
    """a + b as it is rounded, and what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)
