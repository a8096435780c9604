"""A column is a NumPy array of numbers or an Arrow array of text. Both are handled alike."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.compiled import Array, Bytes, Longs

Text: TypeAlias = Any  # pyarrow.LargeStringArray, without nulls; pyarrow ships no types
Column: TypeAlias = Any  # Array or Text


def is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray)


def as_text(column: Column | list[str]) -> Text:
    """Numbers are written with the fewest digits that read back exactly."""
    if isinstance(column, list):
        return pa.array(column, pa.large_string())
    return pc.cast(column, pa.large_string())


def text_from(offsets: Longs, data: Bytes) -> Text:
    """The text whose item i is `data[offsets[i]:offsets[i + 1]]`. Nothing is copied."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_buffers(text: Text) -> tuple[Longs, Bytes]:
    """The inverse of `text_from`. Nothing is copied, so a slice has the bytes round it too."""
    if len(text) == 0:
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, 8 * text.offset)
    return offsets, np.frombuffer(data or b"", np.uint8)


def text_parts(text: Text) -> tuple[Longs, Bytes]:
    """The text's own bytes, and offsets into them that start at 0."""
    offsets, data = text_buffers(text)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def offsets_of(lengths: Array) -> Longs:
    """Where items of these lengths start when laid end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def take(column: Column, positions: Array) -> Column:
    return column.take(positions)


def concatenate(columns: Sequence[Column]) -> Column:
    return pa.concat_arrays(columns) if is_text(columns[0]) else np.concatenate(columns)


def repeats_previous(column: Column) -> Array:
    """For each item but the first, whether it equals the one before."""
    if not is_text(column):
        return column[1:] == column[:-1]
    return pc.equal(column[1:], column[:-1]).to_numpy(zero_copy_only=False)


def lexical_order(keys: Sequence[Column]) -> Longs:
    """The order that sorts by the first key, then the next; full ties fall in no set order.

    Text sorts by code point. Later keys are only looked at where earlier ones tie.
    """
    first = keys[0]
    order = pc.sort_indices(first).to_numpy().astype(int) if is_text(first) else np.argsort(first)
    if len(keys) == 1:
        return order
    repeats = repeats_previous(take(first, order))
    if repeats.any():
        continues = np.append(False, repeats)
        tied = np.flatnonzero(continues | np.append(repeats, False))
        rows = order[tied]
        by_rest = lexical_order([take(key, rows) for key in keys[1:]])
        # A run of ties in the high half, the place under the later keys in the low half.
        packed = np.cumsum(~continues[tied])[by_rest] << 32 | np.arange(len(rows))
        packed.sort()
        order[tied] = rows[by_rest[packed & 0xFFFFFFFF]]
    return order
