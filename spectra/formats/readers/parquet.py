"""Parquet tables, whole or in parts. The ranks take equal runs of rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spectra.errors import InputError
from spectra.formats.inputs import describe
from spectra.formats.links import Links
from spectra.formats.readers.common import reading_binary
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.layout import Layout, Sample, find_layout
from spectra.formats.tabular.link_rows import LinkRows
from spectra.formats.text import scanner
from spectra.formats.text.files import TextFile
from spectra.formats.text.sample import SAMPLE_ROWS
from spectra.options import Reading
from spectra.parallel.agree import Comm, agreeing, on_root
from spectra.parallel.columns import Column, as_text, offsets_of
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import note

_KIND = "a Parquet table"
_BUFFER_BYTES = 1 << 20  # without a buffer, Arrow reads a row group's whole column at once


@contextmanager
def _opened(file: TextFile) -> Iterator[Any]:
    with (
        reading_binary(file, _KIND, pa.ArrowException, UnicodeError),
        pq.ParquetFile(file.path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as table,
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


def _holds_cells(field: Any) -> bool:
    return not pa.types.is_nested(field.type) and not field.name.startswith("__index_level_")


def shown_cells(values: Any) -> list[str]:
    try:
        return as_text(cells_of(values)).to_pylist()
    except pa.ArrowException:  # a column of pictures, say, which matters only if it is chosen
        return ["?"] * len(values)


def _sample(file: TextFile) -> Sample:
    with _opened(file) as table:
        names = [field.name for field in table.schema_arrow if _holds_cells(field)]
        if len(set(names)) < max(2, len(names)):
            raise InputError(f"{file.name} needs two or more plain columns, with distinct names")
        first = next(table.iter_batches(SAMPLE_ROWS, columns=names, use_threads=False), None)
        cells = [shown_cells(first[name]) for name in names] if first else []
    rows = [names, *zip(*cells, strict=True)]
    return Sample(file.name, rows, range(len(rows)), unit="row")


def _plan(files: Sequence[TextFile], reading: Reading) -> tuple[Sample, Layout, list[int]]:
    """The first rows, the layout that they show, and each file's number of rows."""
    counts = []
    for file in files:
        with _opened(file) as table:
            counts.append(sum(_group_sizes(table)))
    sample = _sample(next(compress(files, counts), files[0]))
    layout = find_layout(sample, reading, has_header=True)
    return replace(sample, rows=sample.rows[:1]), layout, counts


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


def _add(rows: LinkRows, k: int, file: TextFile, names: list[str], span: range) -> None:
    weight = None if rows.layout.weight is None else 2
    with _opened(file) as table:
        if missing := set(names) - set(table.schema_arrow.names):
            raise InputError(
                f"{file.name} has no column {min(missing)!r}; give all parts the same columns"
            )
        for before, batch in _batches(table, names, span.start, span.stop):
            columns = [cells_of(batch[name], at == weight) for at, name in enumerate(names)]
            rows.add(Batch(k, np.arange(len(batch)) + before + 1, columns))
            if rows.links.ledger.failed:
                return


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    names = [file.name for file in files]
    reading.refuse(f"{names[0]} is {_KIND}", "--no-header", "--delimiter")
    sample, layout, counts = on_root(comm, lambda: _plan(files, reading))
    note(f"{describe(names)}: Parquet, {layout.summary()}")
    wanted = [sample.rows[0][k] for k in layout.wanted()]
    ledger = Ledger(names, reading.skip_bad_rows, "row")
    links = Links(ledger, reading.two_sided, layout.weight is not None)
    rows, share = LinkRows(links, replace(layout, header=None)), Ownership.even(comm, sum(counts))
    with agreeing(comm):
        for k, before in enumerate(accumulate(counts[:-1], initial=0)):
            start, stop = max(0, share.start - before), min(counts[k], share.stop - before)
            if start < stop and not ledger.failed:
                _add(rows, k, files[k], wanted, range(start, stop))
    ledger.settle(comm)
    return rows.finish(comm, sample)
