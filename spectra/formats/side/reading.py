"""The one reader of side tables: text, Parquet, a stored result, or columns in memory."""

import numpy as np

from spectra.errors import InputError
from spectra.formats.results import Source, read_typed
from spectra.formats.side.forms import Form, Role, SideTable, pick_columns
from spectra.formats.side.text import AreNodes, read_text
from spectra.formats.tables import HeldTable, Table
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.cells import named
from spectra.formats.text.files import TextFile
from spectra.parallel.agree import Comm, anywhere
from spectra.parallel.columns import Column, as_text, is_text
from spectra.parallel.ownership import Ownership


def _places(name: str, header: list[str], form: Form) -> dict[Role, str]:
    """Typed tables always have headings, so one of several columns must be a usual word."""
    if {"node", "score"} <= set(header) and form.kind != "value" and not form.column:
        form = Form(form.kind, form.in_sets, form.has_sides, "score")
    places = pick_columns(header, form, lambda _: True)
    if places is None or not (len(header) == 1 or any(map(form.is_usual, header))):
        raise InputError(f"{name}: {'; '.join(form.doubt())} (it has {', '.join(header)})")
    return {role: header[k] for role, k in places.items()}


def _as_names(comm: Comm, column: Column) -> Column:
    """Collective. Of one type on all ranks."""
    fits = not is_text(column) and column.dtype.kind in "iu" and column.dtype != np.uint64
    return as_text(column) if anywhere(comm, not fits) else column.astype(np.int64, copy=False)


def _from_columns(comm: Comm, name: str, columns: Table, places: dict[Role, str]) -> SideTable:
    ledger = Ledger([name], unit="row")
    table = SideTable(ledger, {role: columns[heading] for role, heading in places.items()})
    keys = [role for role in table.columns if role != "value"]
    for role in keys:
        table.columns[role] = _as_names(comm, table.columns[role])
    rows = Ownership.of_counts(comm, len(table.columns["node"])).ids().astype(np.int64) + 1
    ledger.keep(named(Batch(0, rows, [table.columns[role] for role in keys]), ledger, len(keys)))
    ledger.settle(comm)
    table.value_heading = places.get("value", "")
    return table


def read_side_table(
    comm: Comm, source: Source, form: Form, encoding: str | None, are_nodes: AreNodes
) -> SideTable:
    """Collective. `are_nodes` helps to tell a header from data."""
    given = source if isinstance(source, HeldTable) else TextFile(source, encoding)
    places: dict[Role, str] = {}

    def pick(header: list[str]) -> list[str]:
        places.update(_places(given.name, header, form))
        return list(places.values())

    kinds = ["table"] if form.kind == "weight" else ["table", "tree"]
    if (columns := read_typed(comm, given, pick, kinds)) is not None:
        return _from_columns(comm, given.name, columns, places)
    assert isinstance(given, TextFile)
    return read_text(comm, given, form, are_nodes)
