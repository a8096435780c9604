"""The first rows of a text file, and the delimiter that they show."""

import re
from collections.abc import Iterator

import numpy as np

from spectra.errors import InputError
from spectra.formats.tabular.cells import is_number
from spectra.formats.tabular.column_words import NODES, WEIGHTS, is_one_of
from spectra.formats.tabular.sample import Sample
from spectra.formats.text.files import TextFile, UnreadableError
from spectra.formats.text.scanner import SPACES, Dialect, Scanned, Scanner, Shape
from spectra.parallel.columns import as_text

SAMPLE_ROWS = 500
COLUMN_LIMIT = 1 << 14
_SAMPLE_CELLS = 1 << 17
_SAMPLE_BYTES = 1 << 22
_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", SPACES: "spaces"}


def delimiter_name(delimiter: str) -> str:
    return _NAMES.get(delimiter, repr(delimiter))


def _scan(file: TextFile, dialect: Dialect, shape: Shape, count: int) -> Iterator[Scanned]:
    scanner = Scanner(file.peek(), dialect)
    try:
        for batch in scanner.batches(shape, count=count):
            yield batch
            if scanner.position > _SAMPLE_BYTES:
                return
    except UnreadableError as error:
        raise InputError(f"{file.name}, line {scanner.line + 1}: {error}") from None


def _widths(file: TextFile, dialect: Dialect, count: int = SAMPLE_ROWS) -> list[int]:
    """How many fields each of the first rows has; negative where its quotes are wrong."""
    return [n for batch in _scan(file, dialect, Shape(), count) for n in batch.misfits.tolist()]


def take_sample(file: TextFile, dialect: Dialect, count: int = SAMPLE_ROWS) -> Sample:
    if b"\0" in file.start(64):
        raise InputError(
            f"{file.name} is not text, or is UTF-16 without a byte-order mark; "
            "save it as CSV, or pass --encoding utf-16-le"
        )
    widths = _widths(file, dialect, count)
    if (widest := max([2, *widths])) > COLUMN_LIMIT:
        raise InputError(
            f"{file.name} has a row of {widest:,} columns, and the limit is {COLUMN_LIMIT:,}; "
            "write one link on each line"
        )
    rows: list[list[str]] = []
    lines: list[int] = []
    count = min(len(widths), _SAMPLE_CELLS // widest)
    for batch in _scan(file, dialect, Shape(range(widest)), count):
        cells = zip(*(as_text(column).to_pylist() for column in batch.columns), strict=True)
        rows += [
            list(row[: n if n > 0 else None]) for row, n in zip(cells, batch.misfits, strict=True)
        ]
        lines += batch.lines.tolist()
    return Sample(file.name, rows, lines)


def _evenness(widths: list[int]) -> float:
    """The share of rows that have the commonest width, or 0 unless half of them are split."""
    split = np.array([width for width in widths if width > 1], np.int64)
    return np.bincount(split).max() / len(widths) if 2 * len(split) >= max(1, len(widths)) else 0


def _only_in_numbers(file: TextFile, delimiter: str, inside: str) -> bool:
    """Whether every cell that holds the character `inside` is numbers."""
    cells = (cell for row in take_sample(file, Dialect(delimiter)).rows for cell in row)
    return all(is_number(part) for cell in cells if inside in cell for part in cell.split())


def _splits_a_header(file: TextFile, delimiter: str) -> bool:
    cells = [cell for row in take_sample(file, Dialect(delimiter), 1).rows for cell in row]
    return sum(len(cell) > 1 and is_one_of(cell, NODES + WEIGHTS) for cell in cells) > 1


def find_delimiter(file: TextFile, has_flag: bool = False) -> str | None:
    """The tab, comma, semicolon or bar that splits the first rows, if one does."""
    for each in "\t,;|":
        if _splits_a_header(file, each):
            return each
    if _evenness(_widths(file, Dialect("\t"))):
        return "\t"
    evenness = {each: _evenness(_widths(file, Dialect(each))) for each in ",;|"}
    best = [each for each, share in evenness.items() if share == max(evenness.values()) > 0]
    if len(best) == 2 and best[0] == "," and _only_in_numbers(file, best[1], ","):
        return best[1]
    if len(best) > 1:
        raise take_sample(file, Dialect("\n", quotes=False)).unclear(
            f"both {' and '.join(map(delimiter_name, best[:2]))} split the rows",
            f"pass --delimiter '{best[0]}' or --delimiter '{best[1]}'"
            if has_flag
            else "put tabs between the columns, or quotes round the names",
        )
    return best[0] if best else None


def link_delimiter(file: TextFile) -> str:
    """The delimiter of a table that has at least two columns."""
    delimiter = find_delimiter(file, has_flag=True) or SPACES
    if delimiter == "\t":  # lists of numbers often mix tabs and spaces
        rows = take_sample(file, Dialect("\t")).rows
        cells = [cell for row in rows for cell in row]
        if any(" " in cell for cell in cells) and re.fullmatch(r"[-+.eE0-9 ]*", "".join(cells)):
            return SPACES
    return delimiter
