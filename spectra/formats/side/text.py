"""A side table as text: its delimiter, its header and its rows."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow.compute as pc

from spectra.compiled import Flags
from spectra.formats.delimited import unescape_formulas
from spectra.formats.detection import check_is_text
from spectra.formats.kinds import result_columns
from spectra.formats.side.forms import Form, Role, SideTable, pick_columns
from spectra.formats.tabular.batches import shown
from spectra.formats.tabular.cells import blank, is_float, text_columns, uses_decimal_commas
from spectra.formats.tabular.sample import TITLE_ROWS, Sample, filled
from spectra.formats.text.files import TextFile
from spectra.formats.text.parts import Heading
from spectra.formats.text.sample import find_delimiter, take_sample
from spectra.formats.text.scanner import SPACES, WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import TextPlan, read_rows
from spectra.parallel.agree import Comm, largest, on_root, totals
from spectra.parallel.stages import counted, note

AreNodes: TypeAlias = Callable[[list[str]], Flags]  # collective
NAME_AND_WEIGHT = r"(?s)^(?P<name>.*[^\s,;])[\s,;]+(?P<weight>[^\s,;]+)$"
_TOTAL = r"(?i)(grand |sub)?(totals?|sum)|summe|gesamt(ergebnis)?|total général|totale|totaal"
_ROUNDING = 0.01  # how far a total may be from the sum of rounded cells


def _plan(file: TextFile, form: Form) -> tuple[Dialect, Sample]:
    """In a list, names may hold commas, so those separate only if there are weights."""
    if form.fewest > 1:
        dialect = Dialect(find_delimiter(file) or SPACES)
        return dialect, take_sample(file, dialect)
    delimiter = find_delimiter(file) or ("," if file.suffix == ".csv" else "\t")
    sample = take_sample(file, Dialect(delimiter))
    rows = sample.below(sample.title_rows()).rows
    split = [row for row in rows if len(row) > 1]
    is_table = len(split) == len(rows) or file.suffix == ".csv"
    has_weights = any(is_float(cell) or not cell for row in split for cell in row[1:])
    usual = sum(form.is_usual(cell) for row in split[:1] for cell in row)
    has_header = usual >= (1 if file.suffix == ".csv" and split == rows else 2)
    if split and (delimiter == "\t" or (is_table and (has_weights or has_header))):
        return Dialect(delimiter), sample
    return Dialect(WHOLE_LINES), take_sample(file, Dialect(WHOLE_LINES))


def _title_rows(sample: Sample, form: Form, are_nodes: AreNodes) -> int:
    """Collective. A title is single cells that name no node, above a row of usual headings."""
    lines = [row[0] for row in sample.rows[:TITLE_ROWS]]
    names = [re.sub(NAME_AND_WEIGHT, r"\g<name>", line).strip('"') for line in lines]
    known = are_nodes(lines + names).reshape(2, -1).any(axis=0)
    for k, line in enumerate(lines):
        if len(cells := filled(sample.rows[k])) > 1:
            return k if all(map(form.is_usual, cells[:2])) else 0
        if known[k]:
            break
        if k and len(line) > 1 and all(map(form.is_usual, line.split())):
            return k
    return 0


def _heading(sample: Sample, form: Form, are_nodes: AreNodes) -> Heading:
    """Collective. A row that could be a header is seldom one if it names a node."""
    if not sample.rows:
        return Heading()
    table = sample.below(titles := sample.title_rows() or _title_rows(sample, form, are_nodes))
    first = filled(table.rows[0])
    words = first if len(first) > 1 else first[0].split()
    usual = list(map(form.is_usual, words))
    if any(map(is_float, words)) or not (len(first) > 1 or all(usual)):
        return Heading()
    is_node = are_nodes(first[form.in_sets :][:1]).any()
    if form.in_sets or form.kind == "value":  # rows of data need hold no number
        recurs = any(cell in table.below(1).column(k) for k, cell in enumerate(first))
        looks_like_one = table.has_text_above_numbers() or (any(usual) and not recurs)
        is_header = all(usual) or (not is_node and looks_like_one)
    else:
        is_header = not is_node or any(usual[1 : len(first)])
    return Heading(first, titles + 1) if is_header else Heading()


def _layout(
    sample: Sample, heading: Heading, form: Form, delimiter: str
) -> tuple[dict[Role, int], tuple[int, int]]:
    """Each role's column, and the fewest and the most fields that a row may have."""
    header, body = list(heading.header or ()), sample.below(heading.rows)
    if delimiter == WHOLE_LINES:
        return {"node": 0}, (1, 2)
    if len(header) < 2 and not (form.column and sample.rows):
        places = {role: k for k, role in enumerate(form.roles)}
        return places, (form.fewest, len(places))
    picked = pick_columns(header, form, lambda k: any(map(is_float, body.column(k))))
    if picked is None:
        raise sample.below(max(0, heading.rows - 1)).unclear(*form.doubt())
    last_name = max(k for role, k in picked.items() if role != "value")
    ends_in_value = picked.get("value", len(header) - 1) == len(header) - 1 == last_name + 1
    fewest = last_name + 1 if ends_in_value or "value" not in picked else len(header)
    return picked, (fewest, len(header))


def _drop_total(comm: Comm, table: SideTable, form: Form, are_nodes: AreNodes) -> None:
    """Collective. A spreadsheet may close with the sum of its values, under a name like Total."""
    names, ledger = table.columns["node"], table.ledger
    lasts = comm.allgather(names[-1:].to_pylist())
    rank = max((rank for rank, last in enumerate(lasts) if last), default=0)
    if not lasts[rank] or not re.fullmatch(_TOTAL, name := lasts[rank][0].rstrip(":")):
        return
    if are_nodes(lasts[rank])[0]:
        return
    rows, numbers = len(names) - (comm.rank == rank), table.numbers()
    claimed, others = comm.bcast(numbers[rows:].sum(), rank), numbers[:rows]
    others = others[np.isfinite(others)]
    summed, count = totals(comm, others.sum(), len(others))
    if count > 1 and summed and abs(claimed - summed) <= _ROUNDING * abs(summed):
        note(f"{table.name}: left out the last row, {shown(name)}, which is the sum of the others")
        table.columns = {role: column[:rows] for role, column in table.columns.items()}
    elif form.kind == "score" and count and claimed > largest(comm, others.max(initial=-np.inf)):
        # The other kinds have a graph to say that this is no node.
        doubt = f"{shown(name)} could be a row of totals; remove it, or move it up if it is a name"
        ledger.reject_kept(np.arange(len(names)) == rows, lambda _: doubt)
        ledger.settle(comm)


def read_text(comm: Comm, file: TextFile, form: Form, are_nodes: AreNodes) -> SideTable:
    """Collective."""
    on_root(comm, lambda: check_is_text(file))
    is_recoded = file.encoding != "utf-8" and file.suffix in (".tsv", ".csv") and not file.is_pipe
    result = on_root(comm, lambda: result_columns(file))
    if is_recoded and result not in ([], ["value"]):  # spectra writes nothing but UTF-8
        note(f"{file.name}: --encoding does not apply to a result; if it is none, name it .txt")
        file = TextFile(file.path)
    dialect, sample = on_root(comm, lambda: _plan(file, form))
    heading = _heading(sample, form, are_nodes)
    if heading.rows > 1:
        note(f"{file.name}: took {counted(heading.rows, 'row')} for a title and a header")
    places, widths = _layout(sample, heading, form, dialect.delimiter)
    roles = sorted(places, key=lambda role: role == "value")
    plan = TextPlan(dialect, Shape([places[role] for role in roles], *widths), heading)
    collect = partial(text_columns, width=len(roles), names=len(roles) - ("value" in roles))
    columns, ledger = read_rows(comm, [file], plan, collect)
    if result and file.suffix == ".csv":
        columns = list(map(unescape_formulas, columns))
    table = SideTable(ledger, dict(zip(roles, columns, strict=True)))
    table.whole_lines = dialect.delimiter == WHOLE_LINES
    if (k := places.get("value")) is not None:
        body, values = sample.below(heading.rows), table.columns["value"]
        table.value_heading = "".join((heading.header or ())[k : k + 1])
        table.decimal_commas = uses_decimal_commas(body.column(k), dialect.delimiter == ";")
        # An empty cell in a column of weights is a slip; a name with nothing after it is not.
        optional = not body.column(k) or any(len(row) <= k for row in body.rows)
        if form.kind == "weight" and optional:
            table.columns["value"] = pc.if_else(blank(values), "1", values)
        _drop_total(comm, table, form, are_nodes)
    return table
