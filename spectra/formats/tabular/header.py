"""Whether a table of links has a header, and how many rows of title stand above it."""

from collections.abc import Sequence

from spectra.formats.tabular.cells import is_float, is_number
from spectra.formats.tabular.column_words import PARTIES, SOURCES, TARGETS, is_one_of, plain
from spectra.formats.tabular.sample import TITLE_ROWS, Row, Sample
from spectra.options import Reading


def columns_of(header: Row, words: list[str]) -> list[int]:
    return [k for k, cell in enumerate(header) if is_one_of(cell, words)]


def names_both_ends(row: Row) -> bool:
    directed = bool(columns_of(row, SOURCES)) + bool(columns_of(row, TARGETS))
    return directed + len({plain(row[k]) for k in columns_of(row, PARTIES)}) >= 2


def _is_title(sample: Sample, count: int, header_is_promised: bool) -> bool:
    """A title has fewer cells than the header, unless it is a phrase that was split by chance."""
    table = sample.rows[count:]
    wide = [k for k in range(count) if sum(map(bool, sample.rows[k])) >= sum(map(bool, table[0]))]
    if len(wide) != 1:
        return not wide
    row = sample.rows[wide[0]]
    is_phrase = (
        len(row) > len(table[0])
        or any(" " in cell for cell in row)
        or (sample.lines[wide[0]] in sample.prose and sample.lines[count] not in sample.prose)
        or (header_is_promised and not _recurs(table[0], table[1:]))
    )
    return is_phrase and not _recurs(row, table)


def _recurs(row: Row, others: Sequence[Row]) -> bool:
    names = {cell for cell in row if cell and not is_float(cell)}
    return any(not names.isdisjoint(other) for other in others)


def heading_rows_of(sample: Sample, reading: Reading, asked: set[str]) -> int | None:
    """How many rows a header and its title take up, or None if the sample cannot tell."""
    if reading.header is False:
        return 0
    for k, row in enumerate(sample.rows[:TITLE_ROWS]):
        if asked and asked <= set(map(plain, row)):
            return k + 1
        if names_both_ends(row) and _is_title(sample, k, bool(reading.header)):
            return k + 1
    titles = next((k for k, row in enumerate(sample.rows) if sum(map(bool, row)) > 1), 0)
    table = sample.below(titles)
    if reading.header or asked:
        return titles + 1
    if any(map(is_number, table.rows[0])) or (len(table.rows) == 1 and sample.is_whole):
        return 0
    recurs = _recurs(table.rows[0], table.rows[1:])
    if not table.has_text_above_numbers():
        return 0 if recurs or titles else None
    if recurs:
        raise table.unclear_header()
    return titles + 1


def shows_header(reading: Reading, sample: Sample) -> bool:
    return bool(heading_rows_of(sample, reading, set()))
