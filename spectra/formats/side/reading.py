"""The one reader of side tables: text, Parquet, a stored result, or columns in memory."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.errors import InputError
from spectra.formats.detection import is_parquet
from spectra.formats.hdf5 import is_hdf5
from spectra.formats.side.forms import Form, Role, SideTable, pick_columns
from spectra.formats.side.text import AreNodes, read_text
from spectra.formats.tables import HeldTable, Table, read_parquet, read_stored_table
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.cells import named
from spectra.formats.text.files import TextFile
from spectra.parallel.agree import Comm, agreeing, anywhere, on_root
from spectra.parallel.columns import Column, as_text, is_text
from spectra.parallel.ownership import Ownership

Source: TypeAlias = Path | HeldTable


def _places(name: str, header: list[str], form: Form) -> dict[Role, int]:
    """Typed tables always have headings, so one of several columns must be a usual word."""
    if {"node", "score"} <= set(header) and form.kind != "value" and not form.column:
        form = Form(form.kind, form.in_sets, form.has_sides, "score")
    places = pick_columns(header, form, lambda _: True)
    if places is None or not (len(header) == 1 or any(map(form.is_usual, header))):
        raise InputError(f"{name}: {'; '.join(form.doubt())} (it has {', '.join(header)})")
    return places


def _plain_column(column: Any) -> Column:
    """What is missing becomes NaN or blank text."""
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return pc.cast(column, pa.float64()).to_numpy()
    return pc.fill_null(as_text(column), "").combine_chunks()


def _read_parquet(comm: Comm, path: Path, form: Form) -> Table:
    def needed(header: list[str]) -> list[str]:
        return [header[k] for k in sorted(_places(str(path), header, form).values())]

    return read_parquet(comm, path, needed, _plain_column)


def _as_names(comm: Comm, column: Column) -> Column:
    """Collective. Of one type on all ranks."""
    fits = not is_text(column) and column.dtype.kind in "iu" and column.dtype != np.uint64
    return as_text(column) if anywhere(comm, not fits) else column.astype(np.int64, copy=False)


def _from_columns(comm: Comm, held: HeldTable, form: Form) -> SideTable:
    header, ledger = list(held.columns), Ledger([held.name], unit="row")
    with agreeing(comm):
        places = _places(held.name, header, form)
    table = SideTable(ledger, {role: held.columns[header[k]] for role, k in places.items()})
    keys = [role for role in table.columns if role != "value"]
    for role in keys:
        table.columns[role] = _as_names(comm, table.columns[role])
    rows = Ownership.of_counts(comm, len(table.columns["node"])).ids().astype(np.int64) + 1
    ledger.keep(named(Batch(0, rows, [table.columns[role] for role in keys]), ledger, len(keys)))
    ledger.settle(comm)
    if "value" in places:
        table.value_heading = header[places["value"]]
    return table


def read_side_table(
    comm: Comm, source: Source, form: Form, encoding: str | None, are_nodes: AreNodes
) -> SideTable:
    """Collective. `are_nodes` helps to tell a header from data."""
    if isinstance(source, HeldTable):
        return _from_columns(comm, source, form)
    file = TextFile(source, encoding)
    if on_root(comm, lambda: is_hdf5(source)):
        kinds = ["table"] if form.kind == "weight" else ["table", "tree"]
        stored = read_stored_table(comm, source, kinds=kinds)
        return _from_columns(comm, HeldTable(str(source), stored), form)
    if on_root(comm, lambda: is_parquet(file)):
        return _from_columns(comm, HeldTable(str(source), _read_parquet(comm, source, form)), form)
    return read_text(comm, file, form, are_nodes)
