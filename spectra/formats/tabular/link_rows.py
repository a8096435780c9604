"""From the rows of a table, in any format, to links: --where, blank names and bad weights."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from spectra.formats.delimited import unescape_formulas
from spectra.formats.links import Links
from spectra.formats.tabular.batches import Batch
from spectra.formats.tabular.cells import named, weighed
from spectra.formats.tabular.layout import Layout
from spectra.formats.tabular.sample import Sample
from spectra.parallel.agree import Comm, total
from spectra.parallel.columns import Column, as_flags, as_text, is_text, text_parts
from spectra.parallel.stages import counted, note


class LinkRows:
    """Takes batches whose columns are `layout.wanted()`, and adds their links to `links`."""

    def __init__(
        self, links: Links, layout: Layout, decimal_commas: bool = False, escaped: bool = False
    ) -> None:
        self.links, self.layout = links, layout
        self.decimal_commas, self._escaped = decimal_commas, escaped
        self._filtered = self._headers = self._unescaped = self._rows_on_trial = 0
        self.count = 0  # of all rows, kept or not

    def add(self, batch: Batch) -> None:
        layout, ledger = self.layout, self.links.ledger
        if layout.on_trial and self._rows_on_trial < 2:
            found = [
                as_flags(pc.is_in(as_text(c), as_text(layout.on_trial))) for c in batch.columns[:2]
            ]
            self._rows_on_trial += int(np.count_nonzero(found[0] | found[1]))
        self.count += len(batch)
        batch = self._without_headers(batch)
        count, skipped = len(batch), ledger.skipped
        for k, (_, condition) in enumerate(layout.conditions, -len(layout.conditions)):
            batch = condition.passed(batch, ledger, k, self.decimal_commas)
        self._filtered += count - len(batch) - (ledger.skipped - skipped)
        batch = named(batch, ledger, 2)
        if layout.weight is not None:
            batch = weighed(batch, ledger, 2, self.decimal_commas, ", pass --unweighted")
        if self._escaped:
            batch = replace(
                batch, columns=[*map(self._exact, batch.columns[:2]), *batch.columns[2:]]
            )
        self.links.add(batch)

    def _without_headers(self, batch: Batch) -> Batch:
        """Parts that were joined with `cat` repeat their header."""
        header, repeats = self.layout.header, np.ones(len(batch), np.bool_)
        if header is None:
            return batch
        columns = dict(zip(self.layout.wanted(), batch.columns, strict=True))
        for k, cells in columns.items():
            if not is_text(cells):
                return batch
            if not (repeats := repeats & as_flags(pc.equal(cells, header[k]))).any():
                return batch
        self._headers += int(repeats.sum())
        return batch.select(~repeats)

    def _exact(self, names: Column) -> Column:
        if not is_text(names) or not pc.starts_with(names, "'").true_count:
            return names
        exact = unescape_formulas(names)
        self._unescaped += len(text_parts(names)[1]) - len(text_parts(exact)[1])
        return exact

    def finish(self, comm: Comm, first_rows: Sample) -> Links:
        """Collective. Settle a doubt about the header, and tell what was left out or changed."""
        if self.layout.on_trial and total(comm, self._rows_on_trial) < 2 <= total(comm, self.count):
            raise first_rows.unclear_header()
        self._report(comm)
        return self.links

    def _report(self, comm: Comm) -> None:
        if filtered := total(comm, self._filtered):
            note(f"--where left out {counted(filtered, 'row')}")
        if headers := total(comm, self._headers):
            note(f"skipped {counted(headers, 'repeat')} of the header")
        if unescaped := total(comm, self._unescaped):
            note(f"took the apostrophe off {counted(unescaped, 'name')} that look like formulas")
