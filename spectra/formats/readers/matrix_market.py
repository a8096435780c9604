"""Matrix Market: entry (i, j) is a link from node i to node j, and both count from 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectra.compiled import Longs
from spectra.errors import InputError
from spectra.formats.links import Links
from spectra.formats.node_lists import check_declared_size
from spectra.formats.tabular.batches import Batch, Ledger, shown
from spectra.formats.tabular.cells import indexed, weighed
from spectra.formats.tabular.layout import filled
from spectra.formats.text.fields import ALL_COMMENTS
from spectra.formats.text.files import TextFile
from spectra.formats.text.parts import Heading
from spectra.formats.text.sample import take_sample
from spectra.formats.text.scanner import SPACES, Dialect, Shape
from spectra.formats.text.sharing import Table, read_rows
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root, total
from spectra.parallel.columns import offsets_of
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note

_DIALECT = Dialect(SPACES, quotes=False, comments=ALL_COMMENTS)
_VALUES = {"pattern": 0, "integer": 1, "real": 1, "double": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_UNWEIGHTED = ", pass --unweighted"


@dataclass(frozen=True)
class _Matrix:
    is_array: bool
    field: str
    symmetry: str
    rows: int
    columns: int
    entries: int
    size_line: int

    @property
    def symmetric(self) -> bool:
        return self.symmetry != "general"


def _banner(file: TextFile) -> list[str]:
    lines = file.start(1024).decode(errors="replace").lower().lstrip().splitlines()
    return lines[0].split() if lines else []


def has_banner(file: TextFile) -> bool:
    return _banner(file)[:1] in (["%%matrixmarket"], ["%matrixmarket"])


def _kind(file: TextFile, reading: Reading) -> tuple[bool, str, str]:
    match _banner(file)[1:5] if has_banner(file) else []:
        case ["matrix", "coordinate" | "array" as layout, field, symmetry] if (
            field in _VALUES and symmetry in _SYMMETRIES and (layout, field) != ("array", "pattern")
        ):
            if field != "complex" and symmetry != "skew-symmetric":
                return layout == "array", field, symmetry
            if layout == "coordinate" and reading.unweighted:
                return False, field, symmetry
            values = "complex" if field == "complex" else "negative"
            mend = "pass --unweighted to keep only the pattern"
            raise InputError(
                f"{file.name}, line 1: the matrix has {values} values, which cannot be weights; "
                + (mend if layout == "coordinate" else "save their magnitudes instead")
            )
    raise InputError(
        f"{file.name}, line 1: this is not a banner like '%%MatrixMarket matrix coordinate real "
        "general'; correct it, or pass --format edges"
    )


def _heading(file: TextFile, reading: Reading, rank_count: int) -> _Matrix:
    is_array, field, symmetry = _kind(file, reading)
    sample = take_sample(file, _DIALECT, 1)
    if not sample.rows:
        raise InputError(f"{file.name} ends before the line of sizes; copy or fetch it again")
    place, sizes = f"{file.name}, line {sample.lines[0]}", filled(sample.rows[0])
    if len(sizes) != 3 - is_array or not all(s.isdecimal() and len(s) < 20 for s in sizes):
        wanted = "rows and columns" if is_array else "rows, columns and entries"
        raise InputError(f"{place}: {shown(' '.join(sizes))} should be the numbers of {wanted}")
    rows, columns, *stated = map(int, sizes)
    if rows != columns and symmetry != "general":
        raise InputError(f"{place}: a {symmetry} matrix must be square; correct the banner")
    if rows != columns and not reading.two_sided:
        raise InputError(
            f"{place}: the matrix is {rows:,} x {columns:,}, so its rows and columns are different "
            "nodes; pass --bipartite"
        )
    check_declared_size(place, rows + columns * reading.two_sided, rank_count)
    dense = rows * columns if symmetry == "general" else rows * (rows + 1) // 2
    return _Matrix(is_array, field, symmetry, rows, columns, [*stated, dense][0], sample.lines[0])


def _add(links: Links, matrix: _Matrix, batch: Batch) -> None:
    """A builder mirrors links between nodes, but not between the two sides."""
    links.add(batch)
    if matrix.symmetric and len(links.sides) == 2:
        rows, columns, *rest = batch.columns
        links.add(replace(batch, columns=[columns, rows, *rest]).select(rows != columns))


def _check_count(file: TextFile, matrix: _Matrix, found: int) -> None:
    if found != matrix.entries:
        raise InputError(
            f"{file.name}, line {matrix.size_line}: this promises {matrix.entries:,} entries, but "
            f"the file has {found:,}; correct it, or fetch the file again if it was cut short"
        )


def _read_coordinates(comm: Comm, file: TextFile, matrix: _Matrix, reading: Reading) -> Links:
    weighted = matrix.field != "pattern" and not reading.unweighted

    def collect(batches: Iterator[Batch], ledger: Ledger) -> tuple[Links, int]:
        links, count = Links(ledger, reading.two_sided, weighted), 0
        for batch in batches:
            batch = indexed(batch, ledger, 0, range(1, matrix.rows + 1))
            batch = indexed(batch, ledger, 1, range(1, matrix.columns + 1))
            batch = weighed(batch, ledger, 2, advice=_UNWEIGHTED) if weighted else batch
            _add(links, matrix, batch)
            count += len(batch)
        return links, count + ledger.skipped

    width = 2 + _VALUES[matrix.field]
    table = Table(_DIALECT, Shape(range(2 + weighted), width, width), Heading(rows=1))
    (links, count), _ = read_rows(comm, [file], table, collect, reading.skip_bad_rows)
    _check_count(file, matrix, total(comm, count))
    return links


def _places(matrix: _Matrix, entries: Longs) -> tuple[Longs, Longs]:
    """An array lists whole columns, or from the diagonal down if it is symmetric."""
    if not matrix.symmetric:
        return entries % matrix.rows + 1, entries // matrix.rows + 1
    starts = offsets_of(np.arange(matrix.rows, 0, -1))
    columns = np.searchsorted(starts, entries, side="right")
    return entries - starts[columns - 1] + columns, columns


def _read_array(comm: Comm, file: TextFile, matrix: _Matrix, reading: Reading) -> Links:
    def collect(batches: Iterator[Batch], ledger: Ledger) -> tuple[list[Batch], int]:
        nonzeros, count = [], 0
        for batch in batches:
            batch = weighed(batch, ledger, 0)
            entries, values = np.arange(count, count + len(batch)), batch.columns[0]
            nonzeros.append(Batch(0, batch.lines.copy(), [entries, values]).select(values != 0))
            count += len(batch)
        return nonzeros, count

    table = Table(_DIALECT, Shape([0], 1, 1), Heading(rows=1))
    (nonzeros, count), ledger = read_rows(comm, [file], table, collect)
    owners = Ownership.of_counts(comm, count)
    _check_count(file, matrix, owners.total)
    links = Links(ledger, reading.two_sided, not reading.unweighted)
    for batch in nonzeros:
        entries, values = batch.columns
        _add(
            links,
            matrix,
            replace(batch, columns=[*_places(matrix, entries + owners.start), values]),
        )
    return links


def read_matrix_market(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    file = files[0]
    reading.refuse_table_options(f"{file.name} is a Matrix Market file")
    if len(files) > 1:
        raise InputError(f"{file.name} is a whole matrix, not a part; name it alone")
    matrix = on_root(comm, lambda: _heading(file, reading, comm.size))
    note(
        f"{file.name}: Matrix Market, {matrix.rows:,} x {matrix.columns:,}, "
        f"{matrix.field} {matrix.symmetry}, {counted(matrix.entries, 'value')}"
    )
    links = (_read_array if matrix.is_array else _read_coordinates)(comm, file, matrix, reading)
    links.symmetric = matrix.symmetric and not reading.two_sided
    links.spans = [range(1, matrix.rows + 1), range(1, matrix.columns + 1)]
    return links
