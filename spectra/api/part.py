"""Saying that an input is spread over the ranks."""

from dataclasses import dataclass
from typing import Any

OR_PARTS = ", or pass each rank's own rows as spectra.Part(rows)"


@dataclass(frozen=True)
class Part:
    """This rank's rows of a matrix, a table of edges or a side input such as `teleport`.

    The whole is the ranks' parts, stacked in rank order. A part may have no rows.
    """

    rows: Any
