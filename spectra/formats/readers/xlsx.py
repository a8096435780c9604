"""Excel workbooks. One rank reads the whole sheet, which Excel keeps to about a million rows."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from spectra.errors import InputError
from spectra.formats.binary import reading_binary
from spectra.formats.links import Links
from spectra.formats.readers.common import only_file
from spectra.formats.tabular.batches import Batch, Ledger, shown
from spectra.formats.tabular.cells import uses_decimal_commas
from spectra.formats.tabular.column_words import plain
from spectra.formats.tabular.layout import Layout, find_layout
from spectra.formats.tabular.link_rows import LinkRows
from spectra.formats.tabular.sample import Sample
from spectra.formats.text import scanner
from spectra.formats.text.files import TextFile
from spectra.formats.text.sample import SAMPLE_ROWS
from spectra.options import Reading
from spectra.parallel.agree import Comm, agreeing
from spectra.parallel.columns import as_text
from spectra.parallel.stages import note

UNPACKED_BYTES = 1 << 31
MOST_CELLS = 1 << 26  # the library holds every cell of the used area, in 32 bytes
_KIND = "an Excel workbook"
_FAILURES = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
_AREA = re.compile(rb'dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,10})"')
_COMMENT = re.compile(r"[#%]([\s#%]|$)")

_Row = tuple[int, list[Any]]  # its number in the sheet, and its cells


def _used_cells(start: bytes) -> int:
    """The size of the area that a sheet states at its start."""
    if not (area := _AREA.search(start)):
        return 0
    return int(area[2]) * sum((c - 64) * 26**k for k, c in enumerate(reversed(area[1])))


def _check_size(file: TextFile) -> None:
    with zipfile.ZipFile(file.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > UNPACKED_BYTES:
            raise InputError(
                f"{file.name} unpacks to more than the limit of {UNPACKED_BYTES >> 30} GiB; "
                "save the sheet as CSV"
            )
        for member in members:
            with archive.open(member) as part:
                if _used_cells(part.read(1 << 12)) > MOST_CELLS:
                    raise InputError(
                        f"{file.name} has a sheet that spans more than the limit of "
                        f"{MOST_CELLS:,} cells; clear any stray cell, or save the sheet as CSV"
                    )


def _sheet(file: TextFile, wanted: str | None) -> Any:
    """The sheet that is asked for, or else the only one that is wide enough to hold links."""
    with reading_binary(file, _KIND, *_FAILURES):
        _check_size(file)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            names = book.sheet_names
            sheets = (book.get_sheet_by_name(n) for n in names if plain(wanted or n) == plain(n))
            found = list(islice((sheet for sheet in sheets if sheet.width > 1), 2))
    if len(found) != 1:
        doubt = "several sheets hold" if found else f"no sheet{f' {wanted!r}' * bool(wanted)} holds"
        listed = ", ".join(map(shown, names))
        raise InputError(f"{file.name}: {doubt} a table; pass --sheet with one of {listed}")
    return found[0]


def _text(cell: Any, decimal_commas: bool = False) -> str:
    """Excel keeps every number as a float."""
    if not isinstance(cell, float):
        return str(cell).strip(" \t")
    return str(int(cell)) if cell.is_integer() else str(cell).replace(".", ".,"[decimal_commas])


def _rows(sheet: Any) -> Iterator[_Row]:
    """All but comments and empty rows, from column A on."""
    margin = [""] * sheet.start[1]
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(map(_text, cells)) and not _COMMENT.match(_text(cells[0])):
            yield number, margin + cells


def _add(rows: LinkRows, body: Iterator[_Row]) -> None:
    while (some := list(islice(body, scanner.BATCH_ROWS))) and not rows.links.ledger.failed:
        columns = [
            as_text([_text(cells[k], at > 1 and rows.decimal_commas) for _, cells in some])
            for at, k in enumerate(rows.layout.wanted())
        ]
        rows.add(Batch(0, np.array([number for number, _ in some]), columns))


def _plan(file: TextFile, reading: Reading) -> tuple[Sample, Layout, bool, Iterator[_Row]]:
    """The first rows, their layout, whether numbers typed as text have commas, and the data."""
    sheet = _sheet(file, reading.sheet)
    name, rows = f"{file.name}, sheet {shown(sheet.name)}", _rows(sheet)
    if not (first := list(islice(rows, SAMPLE_ROWS))):
        raise InputError(f"{name}: there are no links")
    cells = [list(map(_text, row)) for _, row in first]
    sample = Sample(name, cells, [number for number, _ in first], unit="row")
    layout = find_layout(sample, reading)
    body = first[layout.heading_rows :]
    numbers = (row[k] for _, row in body for k in layout.wanted()[2:])
    decimal_commas = uses_decimal_commas(cell for cell in numbers if isinstance(cell, str))
    return sample, layout, decimal_commas, chain(body, rows)


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    file = only_file(files, _KIND)
    reading.refuse(f"{file.name} is {_KIND}", "--delimiter")
    body: Iterator[_Row] = iter(())
    with agreeing(comm):
        if comm.rank == 0:
            sample, layout, commas, body = _plan(file, reading)
    sample, layout, commas = comm.bcast(None if comm.rank else (sample, layout, commas))
    note(f"{sample.name}: {layout.summary()}")
    ledger = Ledger([sample.name], reading.skip_bad_rows, "row")
    rows = LinkRows(Links(ledger, reading.two_sided, layout.weight is not None), layout, commas)
    _add(rows, body)
    ledger.settle(comm)
    return rows.finish(comm, sample)
