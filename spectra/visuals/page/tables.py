"""The sections that are one sortable table: any result, and a graph that came without a tree."""

import numpy as np

from spectra.formats.tables import Table
from spectra.graph.graph import Graph
from spectra.parallel.agree import Comm, total
from spectra.parallel.gathering import everywhere
from spectra.parallel.ownership import Ownership
from spectra.visuals.page.excerpts import Section, foremost, plain_columns

_CELLS_A_ROW = 4  # a wider table gets fewer rows than --top says
_BEST_LINKED = 1000


def table_section(comm: Comm, table: Table, top: int) -> Section:
    """Collective. The first rows."""
    owners = Ownership.of_counts(comm, len(next(iter(table.values()))))
    shown = min(owners.total, top, max(1, top * _CELLS_A_ROW // len(table)))
    mine = max(0, shown - owners.start)
    head = {name: everywhere(comm, column[:mine]) for name, column in table.items()}
    left_out = []
    if shown < owners.total:
        left_out.append(
            f"The page holds the first {shown:,} of {owners.total:,} rows, and sorts and searches "
            "only those; a higher --top keeps more."
        )
    if {"node", "cluster", "path"} <= set(table):
        left_out.append("The map and the matrix need the tree as an .h5 file.")
    columns = plain_columns(head, left_out)
    return {"kind": "table", "rows": owners.total, "columns": columns, "left_out": left_out}


def graph_section(graph: Graph, names: Table, top: int) -> Section:
    """Collective. The best linked of the nodes, which the columns of `names` identify."""
    comm, count = graph.comm, graph.owners.total
    into, out = np.diff(graph.offsets), graph.out_degrees.astype(np.int64)
    degrees = {"links in": into, "links out": out}
    if graph.undirected or graph.nodes.row_count is not None:
        degrees = {"links": np.maximum(into, out)}
    table = names | degrees | {"key": -next(iter(degrees.values()))}
    best = foremost(comm, table, ("key", *reversed(names)), min(top, _BEST_LINKED))
    shown, left_out = len(best.pop("key")), []
    if shown < count:
        left_out.append(f"The list holds the {shown:,} best linked of {count:,} nodes.")
    return {
        "kind": "graph",
        "nodes": count,
        "links": graph.link_count(),
        "isolated": total(comm, (into + out == 0).sum()),
        "columns": plain_columns(best, left_out),
        "left_out": left_out,
    }
