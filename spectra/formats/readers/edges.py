"""Edge lists: delimited text with one link on each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from spectra.formats.inputs import describe
from spectra.formats.links import Links
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.cells import uses_decimal_commas
from spectra.formats.tabular.header import shows_header
from spectra.formats.tabular.layout import Layout, find_layout
from spectra.formats.tabular.link_rows import LinkRows
from spectra.formats.tabular.sample import Sample
from spectra.formats.text.files import TextFile
from spectra.formats.text.parts import Heading, first_with_rows
from spectra.formats.text.sample import delimiter_name, link_delimiter, take_sample
from spectra.formats.text.scanner import WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import TextPlan, read_rows
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root, total
from spectra.parallel.stages import counted, note

_EXPORTED = (["source", "target"], ["source", "target", "weight"])


@dataclass(frozen=True)
class _Plan:
    """What rank 0 makes of the first rows."""

    dialect: Dialect
    layout: Layout
    remarks: int
    first_rows: Sample
    decimal_commas: bool
    escaped: bool  # it is a .csv file as spectra exports them


def _plan(files: Sequence[TextFile], reading: Reading) -> _Plan | None:
    if (first := first_with_rows(files, reading.separator)) is None:
        return None
    file = files[first]
    dialect = Dialect(reading.separator or link_delimiter(file))
    typed = take_sample(file, Dialect(WHOLE_LINES, quotes=False))
    prose = [line for line, row in zip(typed.lines, typed.rows, strict=True) if ", " in row[0]]
    sample = replace(take_sample(file, dialect), is_whole=first == len(files) - 1, prose=prose)
    sample = sample.below(remarks := sample.remarks())
    layout = find_layout(sample, reading)
    body = sample.below(layout.heading_rows)
    numbers = (cell for k in layout.wanted()[2:] for cell in body.column(k))
    return _Plan(
        dialect,
        layout,
        remarks,
        replace(sample, rows=sample.rows[:5]),
        uses_decimal_commas(numbers, by_default=dialect.delimiter == ";"),
        file.suffix == ".csv" and dialect.delimiter == "," and layout.header in _EXPORTED,
    )


def read_counting_rows(
    comm: Comm, files: Sequence[TextFile], reading: Reading, symmetric: bool = False
) -> tuple[Links, int]:
    """Collective. The links, and how many rows all ranks met: for formats that state a count."""
    names = [file.name for file in files]
    plan = on_root(comm, lambda: _plan(files, reading))
    if plan is None:
        return Links(Ledger(names), reading.two_sided, False, symmetric), 0
    layout = plan.layout
    note(
        f"{describe(names)}: split at {delimiter_name(plan.dialect.delimiter)}, {layout.summary()}"
    )
    if plan.remarks:
        note(f"took {counted(plan.remarks, 'line')} above the table for comments")

    def collect(batches: Iterator[Batch], ledger: Ledger) -> tuple[LinkRows, int]:
        links = Links(ledger, reading.two_sided, layout.weight is not None, symmetric)
        rows, skipped_here = LinkRows(links, layout, plan.decimal_commas, plan.escaped), 0
        for batch in batches:
            before = ledger.skipped
            rows.add(batch)
            skipped_here += ledger.skipped - before
        return rows, rows.count + ledger.skipped - skipped_here

    weight = None if layout.weight is None or plan.decimal_commas else 2
    shape = Shape(layout.wanted(), layout.width, layout.width, weight)
    heading = Heading(layout.header, plan.remarks + layout.heading_rows, plan.remarks > 0)
    if len(files) > 1:
        heading = replace(heading, shows_header=partial(shows_header, reading))
    table = TextPlan(plan.dialect, shape, heading, " or check --delimiter")
    (rows, count), _ = read_rows(comm, files, table, collect, reading.skip_bad_rows)
    return rows.finish(comm, plan.first_rows), total(comm, count)


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    return read_counting_rows(comm, files, reading)[0]
