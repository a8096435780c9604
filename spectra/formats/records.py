"""Reading back what spectra wrote: the record of a run, and a result table in any format."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.errors import InputError
from spectra.formats.delimited import unescape_formulas
from spectra.formats.detection import check_is_text, is_parquet
from spectra.formats.hdf5 import is_hdf5
from spectra.formats.node_lists import joined_text
from spectra.formats.tables import HeldTable, Table, read_parquet, read_stored_table
from spectra.formats.tabular.batches import Batch, Ledger, cell, shown
from spectra.formats.tabular.cells import as_flags, numbers_in, uses_decimal_commas
from spectra.formats.tabular.layout import is_float
from spectra.formats.text import sharing
from spectra.formats.text.files import TextFile
from spectra.formats.text.parts import Heading
from spectra.formats.text.sample import find_delimiter, take_sample
from spectra.formats.text.scanner import Dialect, Shape
from spectra.parallel.agree import Comm, on_root
from spectra.parallel.columns import Column, as_text

Record: TypeAlias = dict[str, Any]
Wanted: TypeAlias = Callable[[str], bool]
# Each column of a table of steps, and the list in a record that holds the same.
HISTORY = {"iteration": "history_iterations", "seconds": "history_seconds", "error": "history"}
_NAME_COLUMNS = "node|side|set|path|label|value|top_.*"  # these may only look numeric


def flags_of(record: Record) -> list[tuple[str, ...]]:
    """The run's flags, each with the word after it unless that is another flag."""
    words: list[str] = []
    for word in record.get("arguments", []):
        joined = re.fullmatch(r"(?s)(--[\w-]+)=(.*)|(-o)(.+)", word)
        words += filter(None, joined.groups()) if joined else [word]
    return [
        (word,) if after.startswith("-") else (word, after)
        for word, after in pairwise([*words, "-"])
        if word.startswith("-")
    ]


def read_record(comm: Comm, path: Path) -> Record:
    """Collective. What `--record` wrote, on every rank."""

    def read() -> Record:
        try:
            record = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {str(error.strerror).lower()}") from None
        except ValueError as error:
            raise InputError(f"{path} is not JSON ({error}); give what --record wrote") from None
        match record:
            case {"command": str(), "ranks": int(), "seconds": dict()}:
                return dict(record)
        raise InputError(f"{path} is not the record of a run; give what --record wrote")

    return on_root(comm, read)


def _plain(column: Any) -> Column:
    if pa.types.is_floating(column.type) or pa.types.is_signed_integer(column.type):
        kind = pa.float64() if pa.types.is_floating(column.type) else pa.int64()
        return pc.cast(column, kind).to_numpy()
    return pc.fill_null(as_text(column), "").combine_chunks()


def _numbers(batch: Batch, ledger: Ledger, k: int, decimal_commas: bool) -> Column:
    cells = batch.columns[k]
    numbers = numbers_in(cells, decimal_commas)
    if (is_bad := np.isnan(numbers)).any():
        is_bad &= ~as_flags(pc.equal(as_text(cells), "nan"))
    ledger.reject(batch, is_bad, lambda row: f"{shown(cell(cells, row))} is no number; correct it")
    return numbers.copy()


def _holds_numbers(heading: str, cells: list[str]) -> bool:
    """By most of its first rows, so that a slip among them is reported with its line."""
    return not re.fullmatch(_NAME_COLUMNS, heading) and 2 * sum(map(is_float, cells)) >= len(cells)


def _from_text(comm: Comm, file: TextFile, wanted: Wanted) -> Table:
    on_root(comm, lambda: check_is_text(file))
    dialect = Dialect(on_root(comm, lambda: find_delimiter(file)) or "\t")
    sample = on_root(comm, lambda: take_sample(file, dialect))
    header, body = sample.rows[0] if sample.rows else [], sample.below(1)
    if not (chosen := [k for k, name in enumerate(header) if wanted(name)]):
        return {}
    numeric = [_holds_numbers(header[k], body.column(k)) for k in chosen]
    commas = [uses_decimal_commas(body.column(k), dialect.delimiter == ";") for k in chosen]

    def collect(batches: Iterator[Batch], ledger: Ledger) -> list[list[Column]]:
        parts: list[list[Column]] = [[] for _ in chosen]
        for batch in batches:
            for k, column in enumerate(batch.columns):
                parts[k].append(
                    _numbers(batch, ledger, k, commas[k]) if numeric[k] else as_text(column)
                )
        return parts

    plan = sharing.Table(dialect, Shape(chosen, len(header), len(header)), Heading(header, 1))
    parts, table = sharing.read_rows(comm, [file], plan, collect)[0], {}
    for k, is_numeric in zip(chosen, numeric, strict=True):
        part = parts.pop(0)
        column = np.concatenate([np.empty(0), *part]) if is_numeric else joined_text(part)
        escaped = file.suffix == ".csv" and not is_numeric
        table[header[k]] = unescape_formulas(column) if escaped else column
    return table


def read_result(comm: Comm, source: Path | HeldTable, wanted: Wanted = lambda _: True) -> Table:
    """Collective. This rank's rows of the wanted columns of a table with a header, in order.

    From a text file, numbers come as float64 and names as text.
    """
    if isinstance(source, HeldTable):
        return {name: column for name, column in source.columns.items() if wanted(name)}
    if on_root(comm, lambda: is_hdf5(source)):
        return read_stored_table(comm, source, wanted, ("table", "tree"))
    file = TextFile(source)
    if on_root(comm, lambda: is_parquet(file)):
        return read_parquet(comm, source, lambda names: list(filter(wanted, names)), _plain)
    return _from_text(comm, file, wanted)
