"""Tables and columns as callers hold them: pandas, Arrow, lists, and whatever converts to Arrow."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spectra.api.inputs.naming import objects_in
from spectra.errors import InputError
from spectra.options import require


def is_from(thing: Any, module: str, kind: str) -> bool:
    """`isinstance`, for a library that need not be installed."""
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], kind))


def _as_printed(values: Any) -> Any:
    objects = objects_in(values)
    missing = sys.modules["pandas"].isna(objects) if is_from(values, "pandas", "Series") else None
    missing = np.equal(objects, None) if missing is None else missing  # type: ignore[call-overload]
    return pa.array(list(map(str, objects)), pa.large_string(), missing)


def arrow_column(values: Any) -> Any:
    """One Arrow array. Tuples, and values of mixed types, become text."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            typed = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            typed = None
        except UnicodeError as error:
            raise InputError(f"a name is no valid text: {error}") from None
        values = _as_printed(values) if typed is None or pa.types.is_nested(typed.type) else typed
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    is_narrow = pa.types.is_unsigned_integer(values.type) and values.type.bit_width < 64
    return values.cast(pa.int64()) if is_narrow else values


def rows_of(column: Any, rows: slice) -> Any:
    return getattr(column, "iloc", column)[rows]


class Columns(NamedTuple):
    """A table whose columns are still the caller's own."""

    names: list[str]
    values: list[Any]

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.values[0]) if self.values else 0

    @property
    def has_header(self) -> bool:
        """pandas numbers the columns that were given no names."""
        return self.names != list(map(str, range(len(self.names))))


def columns_in(table: Any) -> Columns | None:
    """None if it is no table."""
    if is_from(table, "pandas", "DataFrame"):
        return Columns(list(map(str, table.columns)), [column for _, column in table.items()])
    if isinstance(table, list | tuple) and all(isinstance(row, tuple | list) for row in table):
        require(len(set(map(len, table))) < 2, "the rows of the table differ in length")
        values = list(zip(*table, strict=True))
        return Columns(list(map(str, range(len(values)))), values)
    if isinstance(table, Mapping):
        if not all(
            hasattr(v, "__len__") and not isinstance(v, str | Mapping) for v in table.values()
        ):
            return None
        require(len(set(map(len, table.values()))) < 2, "the columns of the table differ in length")
        return Columns(list(map(str, table)), list(table.values()))
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        table = table if isinstance(table, pa.Table) else pa.table(table)
        kept = [k for k, name in enumerate(table.column_names) if "__index_level_" not in name]
        return Columns([table.column_names[k] for k in kept], [table[k] for k in kept])
    return None
