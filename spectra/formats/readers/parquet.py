"""Parquet tables with one link on each row."""

from collections.abc import Sequence
from dataclasses import replace

from spectra.errors import InputError
from spectra.formats.inputs import describe
from spectra.formats.links import Links
from spectra.formats.room import check_stated_links
from spectra.formats.tabular.batches import Ledger
from spectra.formats.tabular.layout import Layout, find_layout
from spectra.formats.tabular.link_rows import LinkRows
from spectra.formats.tabular.parquet import KIND, Parts, batches_of_share
from spectra.formats.text.files import TextFile
from spectra.options import Reading
from spectra.parallel.agree import Comm, agreeing, on_root
from spectra.parallel.stages import note


def _plan(files: Sequence[TextFile], reading: Reading) -> tuple[Parts, Layout]:
    parts = Parts.of(files)
    if len(parts.sample.rows[0]) < 2:
        raise InputError(f"{parts.sample.name} needs two or more plain columns")
    return parts, find_layout(parts.sample, reading, has_header=True)


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    names = [file.name for file in files]
    reading.refuse(f"{names[0]} is {KIND}", "--no-header", "--delimiter")
    parts, layout = on_root(comm, lambda: _plan(files, reading))
    note(f"{describe(names)}: Parquet, {layout.summary()}")
    weighted = layout.weight is not None
    if not reading.where:
        check_stated_links(comm, describe(names), sum(parts.counts), weighted)
    ledger = Ledger(names, reading.skip_bad_rows, "row")
    rows = LinkRows(Links(ledger, reading.two_sided, weighted), replace(layout, header=None))
    with agreeing(comm):
        weight = 2 if weighted else None
        for batch in batches_of_share(comm, files, parts, layout.wanted(), ledger, weight):
            rows.add(batch)
    ledger.settle(comm)
    return rows.finish(comm, parts.sample)
