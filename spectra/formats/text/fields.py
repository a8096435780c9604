"""The kernels that split lines into fields, and read those that are plain numbers.

The text ends with a line break and a word of padding, so only a search for a closing quote has to
watch for its end.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from spectra.compiled import Bytes, Doubles, Longs, Out, helper, kernel
from spectra.graph.name_table import WORD, word_at

TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, POINT, ZERO = b'\t\n\r "#%.0'
TEXT, ESCAPED, BAD_QUOTES, UNFINISHED = -1, -2, -3, -4  # a field's value, if it is no integer
NO_QUOTES, LENIENT_QUOTES, STRICT_QUOTES = range(3)
NO_COMMENTS, SPACED_COMMENTS, ALL_COMMENTS = range(3)
QUOTED_BYTES = 1 << 22  # how far a closing quote is looked for
_MARK, _MARK_MASK = np.uint64(0xBFBBEF), np.uint64(0xFFFFFF)  # UTF-8's byte-order mark in a word
_EXACT_DIGITS = 15  # a double holds any integer of this length
_ONES = np.uint64(0x0101010101010101)
_POWERS = 10 ** np.arange(WORD + 1, dtype=np.uint64)


@helper
def _at(data: Bytes, position: int) -> int:
    return np.int64(data[np.uint64(position)])  # type: ignore[return-value]


@helper
def _is_break(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@helper
def _is_padding(byte: int, delimiter: int) -> bool:
    return (byte == SPACE) | ((byte == TAB) & (delimiter != TAB))


@helper
def _ends_field(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | _is_break(byte) | ((byte == TAB) & (delimiter == SPACE))


@helper
def _past_padding(data: Bytes, position: int, delimiter: int) -> int:
    while _is_padding(_at(data, position), delimiter):
        position += 1
    return position


@helper
def _bytes_before_flag(flags: np.uint64) -> int:
    return np.int64(trailing_zeros(flags) >> np.uint64(3))  # type: ignore[return-value]


@helper
def _bytes_below(word: np.uint64, limit: int) -> np.uint64:
    """A flag in the first byte that is less than `limit`, and perhaps in later ones."""
    return (word - _ONES * np.uint64(limit)) & ~word & (_ONES << np.uint64(7))


@helper
def _next_of(data: Bytes, position: int, byte: int) -> int:
    """The next `byte` or control character up to CR, found a word at a time."""
    flags = np.uint64(0)
    while not flags:
        word = word_at(data, position)
        flags = _bytes_below(word, CR + 1) | _bytes_below(word ^ (_ONES * np.uint64(byte)), 1)
        position += WORD
    return position - WORD + _bytes_before_flag(flags)


@helper
def _digits(data: Bytes, start: int) -> tuple[np.uint64, int]:
    """The value of up to eight digits at `start`, and how many they are, without a loop."""
    word = word_at(data, start) ^ (_ONES * np.uint64(ZERO))
    count = _bytes_before_flag((word | (word + _ONES * np.uint64(6))) & (_ONES * np.uint64(0xF0)))
    word = word << np.uint64(64 - 8 * count) if count else np.uint64(0)
    word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return (word * np.uint64(10000) + (word >> np.uint64(32))) & np.uint64(0xFFFFFFFF), count


@helper
def _integer(data: Bytes, start: int) -> tuple[Any, int]:
    """The digits at `start`: their value (negative unless it prints so) and their end."""
    value, count = _digits(data, start)
    size = count
    while count == WORD and size < 3 * WORD:
        more, count = _digits(data, start + size)
        value, size = value * _POWERS[np.uint64(count)] + more, size + count
    exact = (size == 1) | ((size > 1) & (size < 20) & (_at(data, start) != ZERO))
    return np.int64(value) if exact else TEXT, start + size


@helper
def _quoted(data: Bytes, start: int, end: int, final: bool) -> tuple[int, int, int]:
    """For an opening quote: what kind of field it is, where it closes, and its line breaks."""
    kind, breaks, position = TEXT, 0, start + 1
    while position < end:
        position = _next_of(data, position, QUOTE)
        byte = _at(data, position)
        if position - start > QUOTED_BYTES:
            return BAD_QUOTES, start, 0
        if byte == QUOTE:
            if _at(data, position + 1) != QUOTE:
                return kind, position, breaks
            kind = ESCAPED
            position += 1
        breaks += byte == CR or (byte == LF and _at(data, position - 1) != CR)
        position += 1
    return BAD_QUOTES if final else UNFINISHED, start, 0


@helper
def _text_field(
    data: Bytes, start: int, end: int, final: bool, delimiter: int, quoting: int
) -> tuple[int, int, int, int, int]:
    """A field's kind, where its content starts and stops, what ends it, and its line breaks."""
    kind, start = TEXT, _past_padding(data, start, delimiter)
    if _at(data, start) == QUOTE and quoting != NO_QUOTES:
        kind, stop, breaks = _quoted(data, start, end, final)
        if kind == UNFINISHED:
            return kind, start, start, start, 0
        after = stop + 1 if delimiter == SPACE else _past_padding(data, stop + 1, delimiter)
        if kind != BAD_QUOTES and _ends_field(_at(data, after), delimiter):
            return kind, start + 1, stop, after, breaks
        kind = BAD_QUOTES if quoting == STRICT_QUOTES else TEXT
    after = _next_of(data, start, delimiter)
    while not _ends_field(_at(data, after), delimiter):
        after = _next_of(data, after + 1, delimiter)
    stop = after
    while stop > start and _is_padding(_at(data, stop - 1), delimiter):
        stop -= 1
    return kind, start, stop, after, 0


@helper
def _past_comment(data: Bytes, position: int, comments: int) -> int:
    """The end of the line if a comment starts here, and otherwise the same position."""
    marker, byte = _at(data, position), _at(data, position + 1)
    if comments == NO_COMMENTS or (marker != HASH and marker != PERCENT):
        return position
    if comments == ALL_COMMENTS or _ends_field(byte, SPACE) or byte in (HASH, PERCENT):
        while not _is_break(_at(data, position)):
            position += 1
    return position


@helper
def _store(values: Longs, bounds: Longs, place: int, value: int, first: int, last: int) -> None:
    values[np.uint64(place)] = value
    bounds[np.uint64(2 * place)], bounds[np.uint64(2 * place + 1)] = first, last


@helper
def _plain_rows(
    data: Bytes,
    position: int,
    stop: int,
    delimiter: int,
    values: Longs,
    bounds: Longs,
    rows: int,
    room: int,
) -> tuple[int, int]:
    """Take rows while they are just two integers, and a number if `values` has room for a third.

    Most large files are that from end to end.
    """
    has_third = len(values) > 2 * room
    while position < stop and rows < room:
        source, middle = _integer(data, position)
        if source < 0 or _at(data, middle) != delimiter:
            break
        target, last = _integer(data, middle + 1)
        if target < 0:
            break
        _store(values, bounds, rows, source, position, middle)
        _store(values, bounds, room + rows, target, middle + 1, last)
        if has_third:
            if _at(data, last) != delimiter:
                break
            first = last + 1
            weight, last = _integer(data, first)
            if last == first:
                break
            if _at(data, last) == POINT:
                weight, last = TEXT, _integer(data, last + 1)[1]
            _store(values, bounds, 2 * room + rows, weight, first, last)
        if _at(data, last) != LF:
            break
        position, rows = last + 1, rows + 1
    return position, rows


@kernel
def read_decimals(data: Bytes, bounds: Longs, numbers: Out[Doubles]) -> None:
    """The value of each field that is a short decimal such as 12.5, and NaN for the others.

    Both sides of the division are exact, so the quotient is the nearest double.
    """
    for row in range(len(numbers)):
        start, stop = bounds[2 * row], bounds[2 * row + 1]
        whole, digits = _digits(data, start)
        fraction, places, end = np.uint64(0), 0, start + digits
        if _at(data, end) == POINT:
            fraction, places = _digits(data, end + 1)
            end += 1 + places
        is_short = (end == stop) & (0 < digits + places <= _EXACT_DIGITS)
        scale = _POWERS[np.uint64(places)]
        numbers[row] = np.int64(whole * scale + fraction) / np.int64(scale) if is_short else np.nan


@kernel
def split_rows(
    data: Bytes,
    position: int,
    stop: int,
    end: int,
    final: bool,
    line: int,
    delimiter: int,
    quoting: int,
    comments: int,
    slots: Longs,
    fewest: int,
    most: int,
    values: Out[Longs],
    bounds: Out[Longs],
    lines: Out[Longs],
    misfits: Out[Longs],
) -> tuple[int, int, int, int]:
    """Split the rows that start before `stop`, as far as there is room and text up to `end`.

    Field c goes to row `slots[c]` of the matrices `values` and `bounds`, or nowhere if that is -1.
    `misfits` gets 0 for a row that has at least `fewest` fields and nothing beyond `most`, and
    otherwise its number of fields, or BAD_QUOTES. Comments and rows of empty cells are passed over.
    Returns the new position and line, the number of rows, and how many of those hold line breaks.
    """
    room, rows, folded = len(lines), 0, 0
    width = len(slots)
    may_be_plain = 2 <= width <= 3 and len(values) == width * room and fewest <= width <= most
    may_be_plain &= delimiter != POINT
    while position < stop and rows < room:
        if may_be_plain:
            position, reached = _plain_rows(
                data, position, stop, delimiter, values, bounds, rows, room
            )
            for row in range(rows, reached):
                lines[np.uint64(row)], misfits[np.uint64(row)] = line + 1 + row - rows, 0
            line, rows = line + reached - rows, reached
            if position >= stop or rows == room:
                break
        at, column, filled, breaks, broken = position, 0, 0, 0, False
        while word_at(data, at) & _MARK_MASK == _MARK:  # on any line, since `cat` joins files
            at += 3
        if _at(data, at) < ZERO:
            at = _past_comment(data, _past_padding(data, at, delimiter), comments)
        while True:
            first, (value, at) = at, _integer(data, at)
            last, byte = at, _at(data, at)
            if value < 0 or not _ends_field(byte, delimiter):
                value, first, last, at, inside = _text_field(
                    data, first, end, final, delimiter, quoting
                )
                if value == UNFINISHED:
                    return position, line, rows, folded
                byte = _at(data, at)
                breaks += inside
                broken |= value == BAD_QUOTES
            if column < len(slots) and slots[np.uint64(column)] >= 0:
                place = slots[np.uint64(column)] * room + rows
                _store(values, bounds, place, value, first, last)
            column += 1
            filled = column if last > first else filled
            if delimiter == SPACE:
                at = _past_padding(data, at, delimiter)
                byte = _at(data, at)
            if _is_break(byte):
                break
            at += delimiter != SPACE
        if filled:
            for missing in range(column, len(slots)):
                if slots[missing] >= 0:
                    _store(values, bounds, slots[missing] * room + rows, TEXT, at, at)
            lines[np.uint64(rows)] = line + 1
            misfit = column if column < fewest or filled > most else 0
            misfits[np.uint64(rows)] = BAD_QUOTES if broken else misfit
            rows += 1
            folded += breaks > 0
        position = at + 1
        if byte == CR and position < end and _at(data, position) == LF:
            position += 1
        line += 1 + breaks
    return position, line, rows, folded
