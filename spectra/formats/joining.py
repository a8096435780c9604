"""Joining columns of text row by row. Arrow's `take` and join take several times as long."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numba.core.unsafe.bytes import memcpy_region

from spectra.compiled import Bytes, Indices, Longs, Out, kernel
from spectra.parallel.columns import Text, offsets_of, text_buffers, text_from


class Picked(NamedTuple):
    """Stands for `text.take(positions)`, without the copy. The positions are not checked."""

    text: Text
    positions: Indices


Part: TypeAlias = Text | Picked | str


@kernel
def _add_lengths(offsets: Longs, positions: Indices, lengths: Out[Longs]) -> None:
    for row in range(len(positions)):
        item = np.uint64(positions[row])
        lengths[row] += offsets[item + np.uint64(1)] - offsets[item]


@kernel
def _append_items(
    offsets: Longs, data: Bytes, positions: Indices, ends: Out[Longs], rows: Out[Bytes]
) -> None:
    for row in range(len(positions)):
        item = np.uint64(positions[row])
        start, stop = offsets[item], offsets[item + np.uint64(1)]
        memcpy_region(rows.ctypes.data, ends[row], data.ctypes.data, start, stop - start, 1)
        ends[row] += stop - start


@kernel
def _append_byte(byte: int, ends: Out[Longs], rows: Out[Bytes]) -> None:
    for row in range(len(ends)):
        rows[np.uint64(ends[row])] = byte
        ends[row] += 1


def _picked(part: Text | Picked) -> Picked:
    return part if isinstance(part, Picked) else Picked(part, np.arange(len(part), dtype=np.uint32))


def joined(*parts: Part) -> Text:
    """The parts end to end, row by row. A `str` stands in every row; some part must be none."""
    pieces = [part.encode() if isinstance(part, str) else _picked(part) for part in parts]
    columns = [piece for piece in pieces if isinstance(piece, Picked)]
    (count,) = {len(column.positions) for column in columns}
    lengths = np.full(count, sum(len(piece) for piece in pieces if isinstance(piece, bytes)))
    for text, positions in columns:
        _add_lengths(text_buffers(text)[0], positions, lengths)
    offsets = offsets_of(lengths)
    ends, rows = offsets[:-1].copy(), np.empty(offsets[-1], np.uint8)
    for piece in pieces:
        if isinstance(piece, Picked):
            _append_items(*text_buffers(piece.text), piece.positions, ends, rows)
        else:
            for byte in piece:
                _append_byte(byte, ends, rows)
    return text_from(offsets, rows)
