"""Sparse matrices as `scipy.sparse.save_npz` writes them. One rank reads the whole file."""

import zipfile
import zlib
from collections.abc import Sequence
from tokenize import TokenError
from typing import Any

import numpy as np
import scipy.sparse

from spectra.errors import InputError
from spectra.formats.binary import reading_binary
from spectra.formats.links import Links
from spectra.formats.readers.common import (
    add_entries,
    check_real,
    declared_spans,
    matrix_file,
)
from spectra.formats.tabular.batches import Ledger
from spectra.formats.text.files import TextFile
from spectra.graph import edges
from spectra.options import Reading
from spectra.parallel.agree import Comm, agreeing
from spectra.parallel.exchange import shift
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note

UNPACKED_BYTES = 1 << 32
_KIND = "a SciPy sparse matrix"
# NumPy and SciPy trust a file's arrays, so a damaged one fails in any of these ways.
_FAILURES = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, TokenError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError),
)


def _load(file: TextFile) -> Any:
    """The matrix, as coordinates."""
    with reading_binary(file, _KIND, *_FAILURES):
        with zipfile.ZipFile(file.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > UNPACKED_BYTES:
            raise InputError(
                f"{file.name} unpacks to more than the limit of {UNPACKED_BYTES >> 30} GiB, and "
                "one rank would hold it all; save it with scipy.io.mmwrite"
            )
        matrix = scipy.sparse.load_npz(file.path)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biufc":
            raise ValueError("it is no matrix of numbers")
        if hasattr(matrix, "indptr") and (np.diff(matrix.indptr) < 0).any():
            raise ValueError("a row has a negative length")  # converting it would crash
        entries = matrix.tocoo(copy=False)
        if matrix.format == "bsr":  # its blocks are padded with zeros
            entries.eliminate_zeros()
        return entries


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    file, spans = matrix_file(files, reading, _KIND), []
    with agreeing(comm):
        if comm.rank == 0:
            matrix = _load(file)
            check_real(file, matrix.dtype.kind == "c", reading)
            spans = declared_spans(comm, file.name, matrix.shape, 0, reading.two_sided)
            columns = [matrix.row, matrix.col, matrix.data]
            del matrix
    spans, types = comm.bcast(None if comm.rank else (spans, [each.dtype for each in columns]))
    if comm.rank:
        columns = [np.empty(0, dtype) for dtype in types]
    held = Ownership.of_counts(comm, len(columns[0]))
    columns = [shift(column, held, Ownership.even(comm, held.total)) for column in columns]
    shape = " x ".join(f"{len(span):,}" for span in spans)
    note(f"{file.name}: SciPy, {shape}, {counted(held.total, 'value')}")
    ledger = Ledger([file.name], reading.skip_bad_rows, "row")
    links = Links(ledger, reading.two_sided, not reading.unweighted)
    links.spans = spans
    for start in range(0, len(columns[0]), edges.BLOCK_LINKS):
        add_entries(links, *(column[start : start + edges.BLOCK_LINKS] for column in columns))
    ledger.settle(comm)
    return links
