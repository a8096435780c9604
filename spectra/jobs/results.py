"""What a job hands back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spectra.formats.tables import Table
from spectra.graph.edges import Nodes
from spectra.parallel.columns import as_text, take


@dataclass
class Result:
    """This rank's rows of a table, and the figures for `--record`."""

    table: Table
    figures: dict[str, Any] = field(default_factory=dict)
    annex: Table | None = None  # what else a cluster tree's file holds


def name_columns(nodes: Nodes) -> Table:
    """The columns that say which node a row is about."""
    if nodes.row_count is None:
        return {"node": nodes.names}
    sides = take(as_text(["row", "column"]), nodes.is_column().astype(np.int8))
    return {"side": sides, "node": nodes.names}
