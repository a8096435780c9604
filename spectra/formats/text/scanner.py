"""From a stream of chunks to batches of rows, counting bytes and lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from spectra.compiled import Bytes, Doubles, Longs
from spectra.formats.joining import Picked, joined
from spectra.formats.tabular.cells import are_weights, numbers_in
from spectra.formats.text import fields
from spectra.formats.text.files import TO_THE_END, UnreadableError
from spectra.graph.name_table import WORD
from spectra.parallel.columns import Column, Text, text_from

ROW_BYTES = 1 << 24
BATCH_ROWS = 1 << 16
SPACES, WHOLE_LINES = " ", "\n"  # as delimiters: any run of spaces and tabs; none at all
_BREAK = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool = True
    comments: int = fields.SPACED_COMMENTS

    def rules(self) -> tuple[int, int, int]:
        """Outside CSV few programs quote, so there a quote that makes no sense is just text."""
        lenient = self.delimiter in ("\t", SPACES, WHOLE_LINES)
        quoting = fields.LENIENT_QUOTES if lenient else fields.STRICT_QUOTES
        return ord(self.delimiter), quoting if self.quotes else fields.NO_QUOTES, self.comments


@dataclass(frozen=True)
class Shape:
    """Which fields of a row are wanted, how many it must have, and how many may hold anything."""

    wanted: Sequence[int] = ()
    fewest: int = TO_THE_END
    most: int = TO_THE_END
    weight: int | None = None  # a place in `wanted` that may come as doubles, with decimal points


@dataclass(frozen=True)
class Scanned:
    """The arrays of integers are used again for the next batch."""

    lines: Longs
    columns: list[Column]
    misfits: Longs  # as `fields.split_rows` gives them
    folded: int  # how many rows have line breaks inside quotes


class Scanner:
    """Reads the rows of a stream that starts at byte `offset` of its file."""

    def __init__(self, chunks: Iterator[bytes], dialect: Dialect, offset: int = 0) -> None:
        self.line = 0  # how many have been passed
        self._chunks, self._rules, self._offset = chunks, dialect.rules(), offset
        self._text, self._size, self._final = bytearray(WORD), 0, False
        self._at = self._end = 0  # whole lines of valid UTF-8 that are still to be split
        self._invalid = False  # the line after those is not

    @property
    def position(self) -> int:
        """The byte of the file at which the next line starts."""
        return self._offset + self._at

    def _refill(self) -> bool:
        """Add a chunk to what has not been split. Returns whether there was any more."""
        if self._invalid:
            self.line += len(_BREAK.findall(self._text, self._at, self._end))
            raise UnreadableError(
                "the text is not valid in its encoding; "
                "name the right one with --encoding, such as --encoding cp1252"
            )
        if self._final:
            return False
        rest = self._text[self._at : self._size]
        if len(rest) > ROW_BYTES:
            raise UnreadableError(
                f"the row is longer than the limit of {ROW_BYTES >> 20} MiB; is this a text table?"
            )
        chunk = next(self._chunks, None)
        if chunk is None:
            self._final, chunk = True, b"\n" if rest and not rest.endswith(b"\n") else b""
        self._size = size = len(rest) + len(chunk)
        if size + WORD > len(self._text):
            self._text = bytearray(2 * size + WORD)
        with memoryview(self._text) as text:
            text[: len(rest)], text[len(rest) : size] = rest, chunk
        self._offset, self._at = self.position, 0
        # A CR at the very end may be half of a CRLF.
        self._end = self._line_start(size - self._text.endswith(b"\r", 0, size))
        return True

    def _line_start(self, position: int) -> int:
        after_lf = self._text.rfind(b"\n", 0, position) + 1
        return max(self._at, after_lf, self._text.rfind(b"\r", after_lf, position) + 1)

    def _check_encoding(self) -> None:
        lines = np.frombuffer(self._text, np.uint8)[self._at : self._end]
        if lines.max(initial=0) > 127:
            try:
                str(lines.data, "utf-8")
            except UnicodeDecodeError as error:
                self._end, self._invalid = self._line_start(self._at + error.start), True

    def align(self) -> None:
        """Move past the first line break, in a stream that starts in the middle of a line."""
        while not (found := _BREAK.search(self._text, 0, self._end)):
            if not self._refill():
                return
        self._at = found.end()
        self._check_encoding()

    def batches(
        self, shape: Shape, stop: Callable[[], int] = lambda: TO_THE_END, count: int = TO_THE_END
    ) -> Iterator[Scanned]:
        """Up to `count` rows that start before byte `stop()`, which only reading may reveal."""
        distinct = sorted(set(shape.wanted))
        slots = np.full(max(distinct, default=-1) + 1, -1)
        slots[distinct] = range(len(distinct))
        space = np.empty((3 * len(distinct) + 2) * min(count, BATCH_ROWS), np.int64)
        while count and self.position < stop():
            room = min(count, BATCH_ROWS)
            cuts = np.cumsum([len(distinct), 2 * len(distinct), 1, 1]) * room
            values, bounds, lines, misfits, _ = np.split(space, cuts)
            data = np.frombuffer(self._text, np.uint8)
            span = self._at, min(self._end, stop() - self._offset), self._end
            final = self._final and not self._invalid
            self._at, self.line, rows, folded = fields.split_rows(
                *(data, *span, final, self.line, *self._rules, slots, shape.fewest, shape.most),
                *(values, bounds, lines, misfits),
            )
            count -= rows
            if rows:
                columns = [
                    _column(
                        data,
                        values[k * room :][:rows],
                        bounds[2 * k * room :][: 2 * rows],
                        place == shape.weight,
                    )
                    for place, k in enumerate(slots[list(shape.wanted)])
                ]
                yield Scanned(lines[:rows], columns, misfits[:rows], folded)
            if rows < room and self.position < stop():
                if not self._refill():
                    return
                self._check_encoding()


def _text(data: Bytes, bounds: Longs, rows: Longs) -> Text:
    fields_and_gaps = text_from(bounds, data)
    return joined(Picked(fields_and_gaps, 2 * rows.astype(np.uint32)))


def _weights(data: Bytes, bounds: Longs) -> Doubles | None:
    """None if some field is no valid weight: a message will need it as it was typed."""
    weights = np.empty(len(bounds) // 2)
    fields.read_decimals(data, bounds, weights)
    if len(others := np.flatnonzero(np.isnan(weights))):
        weights[others] = numbers = numbers_in(_text(data, bounds, others))
        return weights if are_weights(numbers).all() else None
    return weights


def _column(data: Bytes, values: Longs, bounds: Longs, is_weight: bool) -> Column:
    if values.min() >= 0:
        return values
    if is_weight and (weights := _weights(data, bounds)) is not None:
        return weights
    text = _text(data, bounds, np.arange(len(values)))
    if (escaped := values == fields.ESCAPED).any():
        text = pc.if_else(escaped, pc.replace_substring(text, '""', '"'), text)
    return text
