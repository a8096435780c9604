"""Adjacency lists: each line has a node, and then the nodes that it links to."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from spectra.formats.inputs import describe
from spectra.formats.links import Links
from spectra.formats.tabular.batches import Batch, Ledger, cell, shown
from spectra.formats.text.files import TextFile
from spectra.formats.text.sample import delimiter_name, take_sample
from spectra.formats.text.scanner import SPACES, WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import TextPlan, read_rows
from spectra.formats.text.words import split_words
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root
from spectra.parallel.columns import as_flags, as_text, offsets_of, take
from spectra.parallel.stages import note

_LINES = Dialect(WHOLE_LINES, quotes=False)


def _delimiter(file: TextFile) -> str:
    """Names may hold commas or spaces, so a file with two possible separators is unclear."""
    sample = take_sample(file, _LINES)
    text = "\n".join(sample.column(0))
    found = [each for each in "\t,;| " if each in text]
    if not text.strip("0123456789-\t\n "):
        return SPACES
    for each in found[:1]:
        if found in ([each], [each, SPACES]) and not _has_inner_spaces(text, each):
            return each
    if not found:
        return SPACES
    raise sample.unclear(
        f"both {' and '.join(map(delimiter_name, found[:2]))} split the rows", "pass --delimiter"
    )


def _has_inner_spaces(text: str, delimiter: str) -> bool:
    names = text.replace(delimiter, "\n").splitlines()
    return delimiter not in "\t " and any(SPACES in name.strip() for name in names)


def _add(links: Links, batch: Batch, delimiter: str) -> None:
    lines = as_text(batch.columns[0])
    start = r"[ \t]" if delimiter == SPACES else rf"\x{ord(delimiter):02x}\s*"
    batch = links.ledger.reject(
        batch,
        as_flags(pc.match_substring_regex(lines, rf'(^|{start})"|^[^ \t,;|]+:($|\s)')),
        lambda row: (
            f"{shown(cell(lines, row))} has a quoted name, or a colon after its node; "
            "write bare names between delimiters"
        ),
    )
    words, counts = split_words(batch.columns[0], delimiter)
    heads, lines_at = offsets_of(counts)[:-1][counts > 0], batch.lines[counts > 0]
    counts = counts[counts > 0]
    is_target = np.ones(len(words), np.bool_)
    is_target[heads[counts > 1]] = False
    sizes = np.maximum(counts - 1, 1)
    sources, targets = np.repeat(heads, sizes), np.flatnonzero(is_target)
    ends = [take(words, sources), take(words, targets)]
    rows = Batch(batch.file, np.repeat(lines_at, sizes), ends, shares_lines=True)
    links.add_with_lone_nodes(rows, sources == targets)


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective. A node alone on its line is declared."""
    name = describe([file.name for file in files])
    reading.refuse_column_options(f"{name} holds adjacency lists")
    delimiter = reading.separator or on_root(comm, lambda: _delimiter(files[0]))
    note(f"{name}: adjacency lists, split at {delimiter_name(delimiter)}")

    def collect(batches: Iterator[Batch], ledger: Ledger) -> Links:
        links = Links(ledger, reading.two_sided, weighted=False)
        for batch in batches:
            _add(links, batch, delimiter)
        return links

    plan = TextPlan(_LINES, Shape([0], 1))
    return read_rows(comm, files, plan, collect, reading.skip_bad_rows)[0]
