"""The few rows of a distributed table that a page can hold, as plain JSON values."""

import math
from typing import Any, TypeAlias

import numpy as np

from spectra.compiled import Array
from spectra.formats.tables import Table
from spectra.parallel.agree import Comm
from spectra.parallel.columns import Column, as_text, concatenate, is_text, lexical_order, take
from spectra.parallel.exchange import grouped

Section: TypeAlias = dict[str, Any]  # `kind` picks the script, and `left_out` lists sentences
_LONGEST_NAME = 300
_EXACT = 2**53  # JavaScript rounds larger integers


def _first_rows(table: Table, keys: tuple[str, ...], count: int, group: str | None) -> Table:
    def best_of(rows: Array) -> Array:
        if count < len(rows):  # only these need sorting
            leading = table[keys[0]][rows]
            rows = rows[leading <= np.partition(leading, count)[count]]
        return rows[lexical_order([take(table[name], rows) for name in keys])[:count]]

    groups = table[group] if group else np.zeros(len(table[keys[0]]), np.uint32)
    order, sizes = grouped(groups, groups.max(initial=0) + 1)
    chosen = np.concatenate([best_of(rows) for rows in np.split(order, sizes.cumsum()[:-1])])
    return {name: take(column, chosen) for name, column in table.items()}


def foremost(
    comm: Comm, table: Table, keys: tuple[str, ...], count: int, group: str | None = None
) -> Table:
    """Collective. On every rank, the `count` rows with the lowest keys: of all, or of each group.

    The first key is a number, and groups are a few small integers. The ranks merge in pairs, so
    none holds more than two excerpts.
    """

    def merged(a: Table, b: Table) -> Table:
        return _first_rows(
            {name: concatenate([a[name], b[name]]) for name in a}, keys, count, group
        )

    return comm.allreduce(_first_rows(table, keys, count, group), merged)


def plain_number(value: float) -> float | str:
    """Short, and legal in JSON. Rounding also hides the order in which ranks added it up."""
    if not math.isfinite(value):
        return str(value)
    if value == int(value) and abs(value) <= _EXACT:
        return int(value)
    return str(value) if isinstance(value, int) else float(f"{value:.7g}")


def plain_numbers(column: Column) -> list[float | str]:
    return [plain_number(value) for value in column.tolist()]


def plain_names(column: Column, left_out: list[str]) -> list[str]:
    """Text, even if the names are integers. `left_out` hears of it if any is cut short."""
    names = as_text(column).to_pylist()
    remark = f"Names are cut short after {_LONGEST_NAME} characters."
    if remark not in left_out and any(len(name) > _LONGEST_NAME for name in names):
        left_out.append(remark)
    return [name[:_LONGEST_NAME] + "…" * (len(name) > _LONGEST_NAME) for name in names]


def plain_columns(table: Table, left_out: list[str]) -> list[tuple[str, list[Any]]]:
    return [
        (name, plain_names(column, left_out))
        if is_text(column) or name in ("node", "set")
        else (name, plain_numbers(column))
        for name, column in table.items()
    ]
