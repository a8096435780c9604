"""Which columns of a table hold the links, in any tabular format."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spectra.errors import guess
from spectra.formats.tabular.batches import shown
from spectra.formats.tabular.cells import Condition, is_float
from spectra.formats.tabular.column_words import (
    PARTIES,
    SOURCES,
    TARGETS,
    WEIGHTS,
    plain,
)
from spectra.formats.tabular.header import columns_of, heading_rows_of, names_both_ends
from spectra.formats.tabular.sample import Row, Sample, filled
from spectra.options import Reading


@dataclass(frozen=True)
class Layout:
    """Columns count from 0."""

    header: Row | None
    heading_rows: int  # the header and any title above it
    width: int
    ends: tuple[int, int]
    weight: int | None
    conditions: list[tuple[int, Condition]]
    # The names of a first row that was taken for data, which it is only if one occurs again.
    on_trial: list[str]

    def wanted(self) -> list[int]:
        """The ends, any weight, and the column of each condition."""
        weight = [] if self.weight is None else [self.weight]
        return [*self.ends, *weight, *(k for k, _ in self.conditions)]

    def summary(self) -> str:
        heading = ["no header", "a header", "a header under a title"][min(2, self.heading_rows)]
        source, target = map(self._title_of, self.ends)
        weights = (
            "unweighted" if self.weight is None else f"weighted by {self._title_of(self.weight)}"
        )
        return f"{heading}; links from {source} to {target}, {weights}"

    def _title_of(self, k: int) -> str:
        return shown(self.header[k]) if self.header and self.header[k] else f"column {k + 1}"


def _end_flags(reading: Reading) -> list[tuple[str, str | None]]:
    return [
        ("--rows", reading.rows) if reading.rows else ("--source", reading.source),
        ("--columns", reading.columns) if reading.columns else ("--target", reading.target),
    ]


def _width(body: Sample) -> int:
    """Without a header: how many cells hold anything, among the rows of the commonest length."""
    usual = Counter(len(row) for row in body.rows if len(row) > 1).most_common(1)
    rows = [row for row in body.rows if usual and len(row) == usual[0][0]]
    return max([2, *(len(filled(row)) for row in rows)])


def _looks_like_times(cells: Sequence[str]) -> bool:
    """Whether all could be seconds since 1970, from 1973 to 2128, or thousandths of those."""
    whole = [cell.partition(".")[0] for cell in cells]
    return all(cell.isascii() and cell.isdigit() and len(cell) < 20 for cell in whole) and any(
        all(1e8 <= int(cell) / unit < 5e9 for cell in whole) for unit in (1, 1e3, 1e6, 1e9)
    )


class _Chooser:
    """Picks columns by flags, then by the header's words, then by position."""

    def __init__(self, sample: Sample, heading_rows: int, reading: Reading) -> None:
        self.reading, self.body = reading, sample.below(heading_rows)
        self.table = sample.below(max(0, heading_rows - 1))
        self.header = filled(self.table.rows[0]) if heading_rows else []
        self.width = max(2, len(self.header)) if heading_rows else _width(self.body)
        self.header += [""] * (self.width - len(self.header))
        self.end_flags = "--rows and --columns" if reading.two_sided else "--source and --target"

    def find(self, flag: str, wanted: str) -> int:
        found = [k for k, cell in enumerate(self.header) if cell and plain(cell) == plain(wanted)]
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        if len(found) != 1:
            named = "several columns" if found else "no column" + guess(wanted, self.header)
            raise self.table.unclear(
                f"{flag} {shown(wanted)} names {named}",
                f"give a name from the header or a number from 1 to {self.width}",
            )
        return found[0]

    def _free(self, taken: Sequence[int | None]) -> list[int]:
        """The other columns, less any that are empty, or unnamed in a header."""
        used = [k for k in range(self.width) if self.header[k]]
        if len(used) < 2:
            used = [k for k in range(self.width) if self.body.column(k)]
        return [k for k in (used if len(used) > 1 else range(self.width)) if k not in taken]

    def _worded(self, words: list[str], taken: Sequence[int | None]) -> list[int]:
        return [k for k in columns_of(self.header, words) if k not in taken]

    def _end(self, words: list[str], other: int | None, taken: Sequence[int | None]) -> int | None:
        """The column that the words name. Crawlers list both a Destination and an HTML Target."""
        found = self._worded(words, [other, *taken])
        names = set() if other is None else set(self.body.column(other))
        tests: list[Callable[[int], bool]] = [
            lambda k: not names.isdisjoint(self.body.column(k)),
            lambda k: len(self.body.column(k)) == len(self.body.rows),
            lambda k: plain(self.header[k]) != "link origin",  # to a crawler, HTML or JavaScript
        ]
        for test in tests:
            found = list(filter(test, found)) or found
        if len(found) > 1:
            raise self.table.unclear(
                "several columns could be the same end", f"pass {self.end_flags}"
            )
        return found[0] if found else None

    def ends(self, weight: int | None) -> tuple[int, int]:
        source, target = (
            None if wanted is None else self.find(flag, wanted)
            for flag, wanted in _end_flags(self.reading)
        )
        source = self._end(SOURCES, target, [weight]) if source is None else source
        target = self._end(TARGETS, source, [weight]) if target is None else target
        rest = self._unnamed_ends([source, target, weight], [source, target].count(None))
        return rest.pop(0) if source is None else source, rest.pop(0) if target is None else target

    def _unnamed_ends(self, taken: list[int | None], count: int) -> list[int]:
        free = self._free(taken)
        unweighted = [k for k in free if k not in self._worded(WEIGHTS, taken)]
        for found in (unweighted, self._worded(PARTIES, taken), []):
            if len(found) == count:
                return found
        if count == 2 < len(free) and (self.reading.unweighted or len(free) == 3):
            ends, extras = free[:2], free[2:]
            if all(any(map(is_float, self.body.column(k))) for k in extras) or (
                self.reading.unweighted
                and self.body.is_numeric(ends[0]) == self.body.is_numeric(ends[1])
            ):
                return ends
        raise self.table.unclear(
            "cannot tell which columns are the ends of a link",
            f"pass {self.end_flags}, and --weight or --unweighted",
        )

    def weight(self, ends: tuple[int, int]) -> int | None:
        """The column of weights, where no flag has settled it."""
        found = self._worded(["weight"], ends) or self._worded(WEIGHTS, ends)
        if len(found) > 1:
            raise self.table.unclear(
                "several columns could be weights", "pass --weight or --unweighted"
            )
        free = self._free(ends)
        if found or len(free) != 1 or free[0] < max(ends):
            return found[0] if found else None
        cells = self.body.column(free[0])
        if not any(map(is_float, cells)) or names_both_ends(self.header):
            return None
        number = free[0] + 1
        mend = f"pass --unweighted, or --weight {number}"
        if any(self.header):
            if all(wanted for _, wanted in _end_flags(self.reading)):
                return None
            raise self.table.unclear(f"cannot tell if column {number} holds weights", mend)
        if _looks_like_times(cells):
            raise self.table.unclear(f"column {number} looks like times, not weights", mend)
        return free[0]


def find_layout(sample: Sample, reading: Reading, has_header: bool = False) -> Layout:
    """Follows the flags, and refuses to guess where they and the sample leave a doubt."""
    conditions = [Condition.parse(test) for test in reading.where]
    flags = [wanted for _, wanted in _end_flags(reading)] + [reading.weight]
    flags += [condition.column for condition in conditions]
    asked = {plain(wanted) for wanted in flags if wanted and not wanted.isdecimal()}
    heading_rows = 1 if has_header else heading_rows_of(sample, reading, asked)
    chooser = _Chooser(sample, heading_rows or 0, reading)
    weight = None if reading.weight is None else chooser.find("--weight", reading.weight)
    ends = chooser.ends(weight)
    if len({*ends, weight}) < 3:
        raise chooser.table.unclear(
            "one column has two roles", f"check {chooser.end_flags} and --weight"
        )
    if weight is None and not reading.unweighted:
        weight = chooser.weight(ends)
    return Layout(
        chooser.header if heading_rows else None,
        heading_rows or 0,
        chooser.width,
        ends,
        weight,
        [(chooser.find("--where", each.column), each) for each in conditions],
        [cell for k, cell in enumerate(sample.rows[0]) if k in ends and heading_rows is None],
    )
