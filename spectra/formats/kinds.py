"""Telling results, records and graphs apart, for commands that take them in any order."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from spectra.errors import InputError
from spectra.formats.detection import is_parquet
from spectra.formats.hdf5 import StoredColumns, is_hdf5
from spectra.formats.text.files import TextFile
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root

_VALUES = ("score", "hub", "component", "core", "value", "label", "cluster")
# What a result is about, by columns that it has. The first match counts.
_SUBJECTS = [
    ("clusters", {"node", "cluster", "path", "order"}),
    ("order", {"node", "order"}),
    ("coordinates", {"node", "x1"}),
    ("sets", {"set", "node", "score"}),
    ("comparison", {"node", "rank_a", "rank_b"}),
    ("statistics", {"statistic", "value"}),
    ("description", {"cluster", "path", "conductance"}),
    ("history", {"iteration", "seconds", "error"}),
    ("scaling", {"ranks", "setup_seconds", "solve_seconds"}),
    ("costs", {"strategy", "rows_imbalance", "nnz_imbalance", "words", "max_messages"}),
    ("solvers", {"solver", "iterations", "solve_seconds"}),
    *(("values", {"node", name}) for name in _VALUES),
]


def subject_of(columns: Collection[str]) -> str | None:
    """None if no result has such columns."""
    return next((subject for subject, telling in _SUBJECTS if telling <= set(columns)), None)


class Contents(NamedTuple):
    kind: str  # record, tree, table or graph
    columns: list[str]
    about: dict[str, Any]  # what made a result; text files do not keep that


def _is_record(path: Path) -> bool:
    """Whether a file is named like a record or starts like one."""
    if path.suffix.lower() == ".json":
        return True
    return path.is_file() and TextFile(path).start(14) == b'{\n  "command":'


def _header(file: TextFile) -> tuple[list[str], dict[str, Any]]:
    """The columns of text or Parquet, and what made it. A pipe is left unread."""
    if file.is_pipe:
        return [], {}
    if not is_parquet(file):
        return [name.strip(' "') for name in re.split("[\t,;]", file.first_lines()[0])], {}
    import pyarrow.parquet as pq  # slow to import, and seldom needed

    try:
        schema = pq.read_schema(file.path)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {file.path} as Parquet: {error}") from None
    return list(schema.names), json.loads((schema.metadata or {}).get(b"spectra.about", "{}"))


def contents_of(comm: Comm, path: Path, reading: Reading | None = None) -> Contents:
    """Collective. Whatever spectra did not write as a result or a record is taken for a graph.

    So is a table whose columns `reading` names as the ends of links, unless it says what made it.
    """
    if on_root(comm, lambda: _is_record(path)):
        return Contents("record", [], {})
    if on_root(comm, lambda: is_hdf5(path)):
        with StoredColumns(comm, path, "graph", "table", "tree") as store:
            said = store.attributes
            columns, about = said.get("columns", "[]"), said.get("about", "{}")
            return Contents(str(said["kind"]), json.loads(columns), json.loads(about))
    columns, about = on_root(comm, lambda: _header(TextFile(path)))
    named = reading or Reading()
    ends = {named.source or named.rows, named.target or named.columns}
    is_result = about or (subject_of(columns) and not ends <= set(columns))
    return Contents("table" if is_result else "graph", columns, about)
