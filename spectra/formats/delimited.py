"""Rows of columns as lines of tab- or comma-separated text."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spectra.formats.output import write_in_rank_order
from spectra.parallel.agree import Comm, total
from spectra.parallel.columns import Column, Text, as_text, is_text, text_parts
from spectra.parallel.stages import counted, note

# A name that already looks escaped is escaped again, so that undoing it is unambiguous.
_FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# Besides the delimiter: what a reader would split at, trim, or take for a comment.
_NEEDS_QUOTES = r'[{}\r\n]|^[" \t\x{{FEFF}}]|[ \t]$|^[#%]([ \t#%]|$)'


def _joined(*parts: Text | str) -> Text:
    texts = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _escape_formulas(names: Text) -> tuple[Text, int]:
    """Names with an apostrophe before each that a spreadsheet would run, and how many those are."""
    runs = pc.and_not(
        pc.match_substring_regex(names, _FORMULA), pc.match_substring_regex(names, _NUMBER)
    )
    count = runs.true_count
    return (pc.if_else(runs, _joined("'", names), names) if count else names), count


def unescape_formulas(names: Text) -> Text:
    """The names as they were before spectra wrote them to a .csv file."""
    escaped = pc.and_(pc.starts_with(names, "'"), pc.match_substring_regex(names, _FORMULA))
    return pc.if_else(escaped, pc.utf8_slice_codeunits(names, 1), names)


def _quoted(names: Text, delimiter: str) -> Text:
    special = delimiter + ('"' if delimiter == "," else "")
    needed = pc.match_substring_regex(names, _NEEDS_QUOTES.format(special))
    if not needed.true_count:
        return names
    return pc.if_else(needed, _joined('"', pc.replace_substring(names, '"', '""'), '"'), names)


def plain_suffix(path: Path) -> str:
    """The extension that names a file's format: `.tsv` for `scores.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def write_delimited(
    comm: Comm, path: Path, batches: Iterable[Sequence[Column]], delimiter: str, heading: str = ""
) -> None:
    """Collective. Write `heading` and then each rank's batches of rows, gzipped if so named.

    Making the batches must not communicate.
    """
    is_csv, escaped = plain_suffix(path) == ".csv", 0

    def field(column: Column) -> Text:
        nonlocal escaped
        if not is_text(column):
            return as_text(column)
        if is_csv:
            column, count = _escape_formulas(column)
            escaped += count
        return _quoted(column, delimiter)

    def pieces() -> Iterator[Any]:
        if comm.rank == 0:
            yield heading.encode()
        for batch in batches:
            parts = [part for column in batch for part in (field(column), delimiter)]
            yield text_parts(_joined(*parts[:-1], "\n"))[1]

    lines = pieces()
    if path.suffix.lower() == ".gz":  # gzip members may simply follow one another
        lines = (gzip.compress(piece, compresslevel=2, mtime=0) for piece in lines)
    write_in_rank_order(comm, path, lines)
    if escaped := total(comm, escaped):
        note(f"{path}: put an apostrophe before {counted(escaped, 'name')} that look like formulas")
