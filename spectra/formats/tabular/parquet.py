"""The rows of Parquet tables, whole or in parts. The ranks take equal runs of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spectra.errors import InputError
from spectra.formats.binary import reading_binary
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.sample import Sample
from spectra.formats.text import scanner
from spectra.formats.text.files import TextFile
from spectra.formats.text.sample import SAMPLE_ROWS
from spectra.parallel.agree import Comm, agreeing, anywhere
from spectra.parallel.columns import Column, as_text, is_text, offsets_of
from spectra.parallel.ownership import Ownership

KIND = "a Parquet table"
_BUFFER_BYTES = 1 << 20  # without a buffer, Arrow reads a row group's whole column at once


@contextmanager
def _opened(file: TextFile) -> Iterator[Any]:
    with (
        reading_binary(file, KIND, pa.ArrowException, UnicodeError),
        pq.ParquetFile(
            file.path, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        ) as table,
    ):
        yield table


def cells_of(values: Any, is_weight: bool = False) -> Column:
    """Text, with a blank for what is missing, or numbers where they say the same."""
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        if is_weight and not values.null_count:
            return numbers
        # pandas turns a column of ids into floats as soon as one is missing.
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)
        text = pc.if_else(whole, as_text(np.where(whole, numbers, 0).astype(int)), as_text(values))
        return pc.if_else(np.isnan(numbers), "", text)
    if pa.types.is_signed_integer(values.type) and not values.null_count:
        return values.to_numpy().astype(np.int64, copy=False)
    text = pc.fill_null(as_text(values), "")
    text.validate(full=True)  # Arrow trusts a file's strings to be UTF-8
    return text


def _whole(chunks: Any) -> Column:
    """Numbers where the type says so. What is missing becomes NaN or blank text."""
    if pa.types.is_floating(chunks.type) or pa.types.is_boolean(chunks.type):
        return pc.cast(chunks, pa.float64()).to_numpy()
    cells = cells_of(chunks)  # first, since the file's own type of text may hold only 2 GiB
    return cells.combine_chunks() if is_text(cells) else cells


def _headings(file: TextFile, table: Any) -> list[str]:
    """Less those of nested columns and of pandas' unnamed index."""
    plain = (field.name for field in table.schema_arrow if not pa.types.is_nested(field.type))
    names = [name for name in plain if not name.startswith("__index_level_")]
    if not 0 < len(set(names)) == len(names):
        raise InputError(f"{file.name} needs plain columns, with distinct names")
    return names


def shown_cells(values: Any) -> list[str]:
    try:
        return as_text(cells_of(values)).to_pylist()
    except pa.ArrowException:  # a column of pictures, say, which matters only if it is chosen
        return ["?"] * len(values)


def _group_sizes(table: Any) -> list[int]:
    return [max(0, table.metadata.row_group(k).num_rows) for k in range(table.num_row_groups)]


def _batches(table: Any, names: list[str], start: int, stop: int) -> Iterator[tuple[int, Any]]:
    """The file's rows from `start` to `stop` in batches, each with how many come before it."""
    bounds = offsets_of(np.array(_group_sizes(table)))
    groups = np.flatnonzero((bounds[:-1] < stop) & (bounds[1:] > start)).tolist()
    reached, wanted = int(bounds[groups[0]]), list(dict.fromkeys(names))
    for batch in table.iter_batches(scanner.BATCH_ROWS, groups, wanted, use_threads=False):
        if reached + len(batch) > start:
            yield max(start, reached), batch[max(0, start - reached) : stop - reached]
        if (reached := reached + len(batch)) >= stop:
            return
    raise OSError("it has fewer rows than it states")


def _sample(file: TextFile) -> Sample:
    with _opened(file) as table:
        names = _headings(file, table)
        first = next(table.iter_batches(SAMPLE_ROWS, columns=names, use_threads=False), None)
        cells = [shown_cells(first[name]) for name in names] if first else []
    rows = [names, *zip(*cells, strict=True)]
    return Sample(file.name, rows, range(len(rows)), unit="row")


class Parts(NamedTuple):
    """What one rank finds out about the files, for all to read them by."""

    sample: Sample  # its first row has the names of the columns
    counts: list[int]  # of each file's rows

    @classmethod
    def of(cls, files: Sequence[TextFile]) -> "Parts":
        counts = []
        for file in files:
            with _opened(file) as table:
                counts.append(sum(_group_sizes(table)))
        return cls(_sample(next(compress(files, counts), files[0])), counts)


def batches_of_share(
    comm: Comm,
    files: Sequence[TextFile],
    parts: Parts,
    wanted: Sequence[int],
    ledger: Ledger,
    weight: int | None = None,
) -> Iterator[Batch]:
    """This rank's rows, until the ledger fails. `weight` is a place in `wanted`.

    A damaged file raises on one rank alone, so read inside `agreeing`.
    """
    names = [parts.sample.rows[0][k] for k in wanted]
    share = Ownership.even(comm, sum(parts.counts))
    for k, first in enumerate(accumulate(parts.counts[:-1], initial=0)):
        start, stop = max(0, share.start - first), min(parts.counts[k], share.stop - first)
        if start >= stop:
            continue
        with _opened(files[k]) as table:
            if missing := set(names) - set(table.schema_arrow.names):
                raise InputError(
                    f"{files[k].name} has no column {min(missing)!r}; "
                    "give all parts the same columns"
                )
            for before, batch in _batches(table, names, start, stop):
                columns = [cells_of(batch[name], at == weight) for at, name in enumerate(names)]
                yield Batch(k, np.arange(len(batch)) + before + 1, columns)
                if ledger.failed:
                    return


def heading_of(file: TextFile) -> tuple[list[str], dict[bytes, bytes]]:
    """The names of the plain columns, and the file's metadata."""
    with _opened(file) as table:
        return _headings(file, table), table.schema_arrow.metadata or {}


def read_share(comm: Comm, file: TextFile, names: list[str]) -> dict[str, Column]:
    """Collective. This rank's rows of some columns, whole."""
    with agreeing(comm), _opened(file) as table:
        share = Ownership.even(comm, sum(_group_sizes(table)))
        runs = _batches(table, names, share.start, share.stop) if share.count and names else ()
        schema = pa.schema(map(table.schema_arrow.field, names))
        rows = pa.Table.from_batches([batch.select(names) for _, batch in runs], schema)
        columns = {name: _whole(rows[name]) for name in names}
    return {  # a missing integer makes text of its column, which must then be so on every rank
        name: as_text(column) if anywhere(comm, is_text(column)) else column
        for name, column in columns.items()
    }
