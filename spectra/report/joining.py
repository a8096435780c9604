"""Finding nodes in a result table, by name and side."""

import numpy as np
import pyarrow.compute as pc

from spectra.compiled import Array, Flags, Longs
from spectra.formats.tables import Table
from spectra.formats.tabular.cells import as_flags
from spectra.graph.edges import Nodes
from spectra.graph.numbering import look_up
from spectra.parallel.agree import Comm
from spectra.parallel.columns import Column, as_text, take
from spectra.parallel.exchange import fetch
from spectra.parallel.ownership import Ownership


def is_column(table: Table) -> Flags:
    """For each row of a result, whether it is about the second side of a bipartite graph."""
    if "side" not in table:
        return np.zeros(len(table["node"]), np.bool_)
    return as_flags(pc.equal(as_text(table["side"]), "column"))


def values_at(comm: Comm, column: Array, rows: Longs, missing: float = -1) -> Array:
    """Collective. The items of a distributed column in these rows; `missing` for a negative row."""
    owners, found = Ownership.of_counts(comm, len(column)), rows >= 0
    values = np.full(len(rows), missing, column.dtype)
    values[found] = fetch(owners, column, rows[found].astype(np.uint32))
    return values


def rows_in(comm: Comm, table: Table, names: Column, are_columns: Flags) -> Longs:
    """Collective. For each name, the one row of the table that is about it, or -1.

    The sides count only if the table has them.
    """
    rows, listed_columns = np.full(len(names), -1), is_column(table)
    ids = Ownership.of_counts(comm, len(listed_columns)).ids().astype(np.int64)
    are_columns = are_columns & ("side" in table)
    for side in (False, True)[: 1 + ("side" in table)]:
        listed, asked = (np.flatnonzero(each == side) for each in (listed_columns, are_columns))
        known = Nodes(Ownership.of_counts(comm, len(listed)), take(table["node"], listed))
        rows[asked] = values_at(comm, ids[listed], look_up(known, take(names, asked)))
    return rows


def rows_of_nodes(nodes: Nodes, table: Table) -> Longs:
    """Collective. `rows_in`, for a graph's nodes. Given a tree's `names`, that is their order."""
    return rows_in(nodes.owners.comm, table, nodes.names, nodes.is_column())
