"""Telling results from graphs, for commands that take both in any order."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from spectra.formats.detection import is_parquet
from spectra.formats.hdf5 import StoredColumns
from spectra.formats.records import column_names, is_record, stored_kind
from spectra.formats.tabular.column_words import TARGETS, is_one_of
from spectra.formats.text.files import TextFile
from spectra.parallel.agree import Comm, on_root

_FIRST_COLUMNS = ("node", "side", "set", "cluster", "strategy", "solver", "ranks", "statistic")


class Contents(NamedTuple):
    kind: str  # record, tree, table or graph
    columns: list[str]
    about: dict[str, Any]  # what made a result; text files do not keep that


def _parquet_about(path: Path) -> dict[str, Any]:
    if not is_parquet(TextFile(path)):
        return {}
    import pyarrow.parquet as pq  # slow to import, and seldom needed

    return json.loads((pq.read_schema(path).metadata or {}).get(b"spectra.about", "{}"))


def _is_result_header(columns: list[str]) -> bool:
    return len(columns) > 1 and columns[0] in _FIRST_COLUMNS and not is_one_of(columns[1], TARGETS)


def contents_of(comm: Comm, path: Path) -> Contents:
    """Collective. Whatever spectra did not write as a result or a record is taken for a graph."""
    if on_root(comm, lambda: is_record(path)):
        return Contents("record", [], {})
    columns = column_names(comm, path)
    if kind := stored_kind(comm, path):
        with StoredColumns(comm, path, kind) as store:
            return Contents(kind, columns, json.loads(store.attributes.get("about", "{}")))
    about = on_root(comm, lambda: _parquet_about(path)) if columns else {}
    return Contents("table" if about or _is_result_header(columns) else "graph", columns, about)
