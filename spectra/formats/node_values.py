"""A number for each of some nodes: teleport weights, or the scores of an earlier run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.compiled import Doubles, Longs
from spectra.errors import InputError
from spectra.formats.delimited import unescape_formulas
from spectra.formats.detection import check_is_text, is_parquet
from spectra.formats.hdf5 import is_hdf5
from spectra.formats.node_lists import joined_text
from spectra.formats.tables import read_stored_table
from spectra.formats.tabular.batches import Batch, Ledger, cell, shown
from spectra.formats.tabular.cells import (
    as_flags,
    blank,
    named,
    numbers_in,
    uses_decimal_commas,
    weighed,
)
from spectra.formats.tabular.column_words import NODES, WEIGHTS, is_one_of
from spectra.formats.tabular.layout import TITLE_ROWS, Sample, filled, is_float
from spectra.formats.text.files import TextFile
from spectra.formats.text.parts import Heading
from spectra.formats.text.sample import find_delimiter, take_sample
from spectra.formats.text.scanner import WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import Table, read_rows
from spectra.graph.edges import Nodes
from spectra.graph.numbering import AMBIGUOUS, UNKNOWN, look_up
from spectra.options import Reading
from spectra.parallel.agree import Comm, agreeing, anywhere, on_root, total
from spectra.parallel.columns import Column, Text, as_text
from spectra.parallel.exchange import Route
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note

_RESULT_HEADERS = (b"node\tscore", b"node,score")
_NAME_AND_WEIGHT = r"(?s)^(?P<name>.*[^\s,;])[\s,;]+(?P<weight>[^\s,;]+)$"


def _plan(file: TextFile) -> tuple[Dialect, Sample]:
    """Names may hold commas, so those separate only in a table with weights."""
    delimiter = find_delimiter(file) or ("," if file.suffix == ".csv" else "\t")
    sample = take_sample(file, Dialect(delimiter))
    rows = sample.below(sample.title_rows()).rows
    split = [row for row in rows if len(row) > 1]
    is_table = len(split) == len(rows) or file.suffix == ".csv"
    has_weights = any(is_float(cell) or not cell for row in split for cell in row[1:])
    usual = sum(is_one_of(cell, NODES + WEIGHTS) for row in split[:1] for cell in row)
    has_header = usual >= (1 if file.suffix == ".csv" and split == rows else 2)
    if split and (delimiter == "\t" or (is_table and (has_weights or has_header))):
        return Dialect(delimiter), sample
    return Dialect(WHOLE_LINES), take_sample(file, Dialect(WHOLE_LINES))


def _title_rows(nodes: Nodes, sample: Sample) -> int:
    """Collective. Above one column, a title and the header are lines that name no node."""
    lines = [row[0] for row in sample.rows[:TITLE_ROWS]]
    names = [re.sub(_NAME_AND_WEIGHT, r"\g<name>", line).strip('"') for line in lines]
    known = (look_up(nodes, as_text(lines + names)) != UNKNOWN).reshape(2, -1).any(axis=0)
    for k, line in enumerate(lines):
        if known[k] or len(filled(sample.rows[k])) > 1:
            break
        if k and len(line) > 1 and all(is_one_of(word, NODES + WEIGHTS) for word in line.split()):
            return k
    return 0


def _heading(nodes: Nodes, sample: Sample) -> Heading:
    """Collective. A row that could be a header is none if it names a node."""
    if not sample.rows:
        return Heading()
    first = filled(sample.rows[titles := sample.title_rows() or _title_rows(nodes, sample)])
    words = first if len(first) > 1 else first[0].split()
    usual = [is_one_of(word, NODES + WEIGHTS) for word in words]
    if any(map(is_float, words)) or not (len(first) > 1 or all(usual)):
        return Heading()
    is_node = look_up(nodes, as_text(first[:1]))[0] != UNKNOWN
    return Heading(first, titles + 1) if not is_node or any(usual[1 : len(first)]) else Heading()


def _shape(sample: Sample, heading: Heading, delimiter: str) -> Shape:
    header = list(heading.header or ())
    names = [k for k, word in enumerate(header) if is_one_of(word, NODES)]
    weights = [k for k, word in enumerate(header) if is_one_of(word, WEIGHTS)]
    cells = (cell for row in sample.below(heading.rows).rows for cell in row[1:])
    if len(header) > 1 and names == [0] and not weights and not any(map(is_float, cells)):
        return Shape(names, 1, len(header))  # the other columns are remarks
    if len(header) < 2 or (len(header) == 2 and weights != [0]):
        return Shape([0] if delimiter == WHOLE_LINES else [0, 1], 1, 2)
    if len(names) != 1 or len(weights) != 1:
        raise sample.below(heading.rows - 1).unclear(
            "cannot tell which columns hold the names and the weights", "call them node and weight"
        )
    return Shape(names + weights, len(header), len(header))


def _read_text(nodes: Nodes, file: TextFile) -> tuple[Ledger, Text, Doubles | None]:
    """Collective. The values are None if lines were kept whole."""
    comm = nodes.owners.comm
    on_root(comm, lambda: check_is_text(file))
    is_result = on_root(comm, lambda: file.start(11).rstrip() in _RESULT_HEADERS)
    if is_result and file.suffix in (".tsv", ".csv") and not file.is_pipe:
        file = TextFile(file.path)  # --encoding speaks of the user's own files
    dialect, sample = on_root(comm, lambda: _plan(file))
    heading = _heading(nodes, sample)
    if heading.rows > 1:
        note(f"{file.name}: took {counted(heading.rows, 'row')} for a title and a header")
    shape, body = _shape(sample, heading, dialect.delimiter), sample.below(heading.rows)
    weights = body.column(shape.wanted[-1])
    decimal_commas = uses_decimal_commas(weights, dialect.delimiter == ";")
    # An empty cell in a column of weights is a slip; a name with nothing after it is not.
    optional = not weights or any(len(row) == 1 for row in body.rows)

    def collect(batches: Iterator[Batch], ledger: Ledger) -> tuple[Text, Doubles]:
        names, values = [], [np.empty(0)]
        for batch in batches:
            batch = named(batch, ledger, 1)
            if len(batch.columns) > 1:
                batch = weighed(
                    _ones_for_blanks(batch) if optional else batch, ledger, 1, decimal_commas
                )
                values.append(batch.columns[1])
            ledger.keep(batch)
            names.append(as_text(batch.columns[0]))
        return joined_text(names), np.concatenate(values)

    (names, values), ledger = read_rows(comm, [file], Table(dialect, shape, heading), collect)
    if is_result and file.suffix == ".csv":
        names = unescape_formulas(names)
    return ledger, names, values if len(shape.wanted) > 1 else None


def _ones_for_blanks(batch: Batch) -> Batch:
    names, weights = batch.columns
    return replace(batch, columns=[names, pc.if_else(blank(weights), "1", as_text(weights))])


def _parquet_columns(path: Path, header: list[str]) -> tuple[str, str | None]:
    """The column of names, and that of weights unless the names stand alone."""
    names, weights = ([w for w in header if is_one_of(w, words)] for words in (NODES, WEIGHTS))
    if {"node", "score"} <= set(header):
        return "node", "score"
    if len(header) == 1:
        return header[0], None
    if len(names) != 1 or len(weights) != 1:
        raise InputError(
            f"{path}: cannot tell which columns hold the names and the weights; "
            "call them node and weight"
        )
    return names[0], weights[0]


def _read_parquet(comm: Comm, path: Path) -> dict[str, Column]:
    """Collective. This rank's share of the row groups."""
    import pyarrow.parquet as pq  # slow to import, and seldom needed

    with agreeing(comm):
        try:
            with pq.ParquetFile(path) as file:
                groups = Ownership.even(comm, file.num_row_groups).ids().tolist()
                table = file.read_row_groups(groups, use_threads=False)
            name, weight = _parquet_columns(path, table.column_names)
            names = pc.fill_null(as_text(table[name]), "").combine_chunks()
            scores = np.ones(len(names))
            if weight:
                scores = pc.cast(table[weight], pa.float64(), safe=False).to_numpy()
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"cannot read {path} as Parquet: {error}") from None
    return {"node": names, "score": scores}


def _read_result(comm: Comm, path: Path, stored: bool) -> tuple[Ledger, Column, Doubles]:
    table = read_stored_table(comm, path) if stored else _read_parquet(comm, path)
    if not {"node", "score"} <= set(table):
        raise InputError(f"{path} lacks the columns node and score; give a result of pagerank")
    ledger = Ledger([str(path)], unit="row")
    rows = Ownership.of_counts(comm, len(table["node"])).ids().astype(np.int64) + 1
    batch = weighed(Batch(0, rows, [table["node"], table["score"]]), ledger, 1)
    ledger.keep(batch)
    ledger.settle(comm)
    return ledger, batch.columns[0], batch.columns[1]


def _split_lines(nodes: Nodes, ledger: Ledger, lines: Text) -> tuple[Text, Longs, Doubles]:
    """Collective. Only the graph can tell whether `route 66` is a name or a name and a weight."""
    parts = pc.extract_regex(lines, _NAME_AND_WEIGHT)
    names, cells = (pc.fill_null(pc.struct_field(parts, k), "") for k in range(2))
    names = pc.replace_substring_regex(names, '^"(.*)"$', r"\1")
    whole, part, weights = look_up(nodes, lines), look_up(nodes, names), numbers_in(cells)
    numeric = ~np.isnan(weights)
    ledger.reject_kept(
        (whole != UNKNOWN) & (part != UNKNOWN) & numeric,
        lambda row: (
            f"both {shown(cell(lines, row))} and {shown(cell(names, row))} are nodes; "
            "put a tab between each name and its weight"
        ),
    )
    split = (whole == UNKNOWN) & (numeric | as_flags(pc.equal(pc.ascii_lower(cells), "nan")))
    batch = Batch(0, ledger.kept_lines(), [pc.if_else(split, cells, "1")])
    weighed(batch, ledger, 0)
    return (
        pc.if_else(split, names, lines),
        np.where(split, part, whole),
        np.where(split, weights, 1),
    )


def _not_found(names: Column, ids: Longs, row: int) -> str:
    if ids[row] == AMBIGUOUS:
        return f"{shown(cell(names, row))} is the name of several nodes; give each its own"
    return f"{shown(cell(names, row))} is not a node of the graph; correct or remove it"


def read_node_values(
    nodes: Nodes, path: Path, reading: Reading, *, unknown: Literal["refuse", "skip"]
) -> Doubles:
    """Collective. A value for each of this rank's nodes: 0 if not listed, summed if repeated."""
    owners, comm = nodes.owners, nodes.owners.comm
    values: Doubles | None
    file, stored = TextFile(path, reading.encoding), on_root(comm, lambda: is_hdf5(path))
    if stored or on_root(comm, lambda: is_parquet(file)):
        ledger, names, values = _read_result(comm, path, stored)
    else:
        ledger, names, values = _read_text(nodes, file)
    if values is None:
        names, ids, values = _split_lines(nodes, ledger, names)
    else:
        ids = look_up(nodes, names)
    if unknown == "refuse":
        ledger.reject_kept(ids < 0, lambda row: _not_found(names, ids, row))
    ledger.settle(comm)
    if missed := total(comm, (ids < 0).sum()):
        note(f"{path}: skipped {counted(missed, 'name')} with no node, or several, in this graph")
    found = ids[ids >= 0].astype(np.uint32)
    route = Route(comm, owners.rank_of(found))
    rows = route.send(found) - np.uint32(owners.start)
    result = np.bincount(rows, route.send(values[ids >= 0]), owners.count).astype(np.float64)
    if not anywhere(comm, result.any()):
        raise InputError(f"{path} gives no node a weight above 0; list at least one of this graph")
    if anywhere(comm, np.isinf(result).any()):
        raise InputError(f"{path}: the weights of a repeated name add up to infinity; scale them")
    return result
