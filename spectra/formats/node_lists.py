"""Declared nodes: the files of --nodes and --labels, and the runs of ids that formats declare."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from spectra.errors import InputError
from spectra.formats.detection import check_is_text
from spectra.formats.inputs import describe, expand_inputs
from spectra.formats.tabular.batches import Batch, Fault, Ledger, cell, shown
from spectra.formats.tabular.cells import blank, is_number, named
from spectra.formats.tabular.column_words import NODES, is_one_of, plain
from spectra.formats.tabular.layout import Row, Sample, filled
from spectra.formats.text.fields import NO_COMMENTS
from spectra.formats.text.files import TO_THE_END, TextFile
from spectra.formats.text.parts import Heading, first_with_rows
from spectra.formats.text.sample import find_delimiter, take_sample
from spectra.formats.text.scanner import SPACES, WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import Table, read_rows
from spectra.graph.edges import Nodes
from spectra.graph.mentions import Mentions
from spectra.graph.numbering import number, of_one_type, repeats
from spectra.parallel.agree import Comm, on_root, total
from spectra.parallel.columns import Column, Text, as_text, concatenate, is_text
from spectra.parallel.exchange import place, shift
from spectra.parallel.ownership import INDEX_LIMIT, Ownership, check_index_width
from spectra.parallel.stages import counted, note

_BYTES_PER_NODE = 32  # less than any command needs
_NAME_WORDS = ("label", "name", "url")
_ID_AND_NAME = r'(?s)^(?P<id>\S*)\s*(?:"(?P<quoted>.*)"|(?P<bare>.*))$'


def check_declared_size(where: str, nodes: int, rank_count: int) -> None:
    """Refuse a stated number of nodes that cannot be held, before anything is allocated for it."""
    if nodes > INDEX_LIMIT:
        raise InputError(f"{where}: {nodes:,} nodes are more than the limit of {INDEX_LIMIT:,}")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if nodes * _BYTES_PER_NODE > memory * rank_count:
        raise InputError(
            f"{where}: {nodes:,} nodes do not fit in memory; check the size or use more machines"
        )


@dataclass(frozen=True)
class NodeList:
    """The nodes of one side: the `keys` that links call them by, and the `labels` to show."""

    name: str
    keys: Nodes
    span: range | None = None  # the keys, if they are consecutive integers
    labels: Column | None = None
    by_line: bool = False  # the keys count lines, from a base that is yet to be settled

    @classmethod
    def of_span(cls, comm: Comm, name: str, span: range) -> "NodeList":
        owners = Ownership.even(comm, len(span))
        return cls(name, Nodes(owners, np.arange(owners.start, owners.stop) + span.start), span)

    def counted_from(self, base: int) -> "NodeList":
        span = range(base, base + self.keys.owners.total)
        return replace(self.of_span(self.keys.owners.comm, self.name, span), labels=self.labels)

    def nodes(self) -> Nodes:
        return self.keys if self.labels is None else replace(self.keys, names=self.labels)


def joined_text(parts: Sequence[Text]) -> Text:
    return concatenate([as_text([]), *parts])


def _checked_labels(comm: Comm, name: str, labels: Text) -> Column:
    if twice := total(comm, repeats(comm, labels).sum()):
        note(f"warning: {name} repeats {counted(twice, 'name')}; their nodes are kept apart")
    return of_one_type(comm, labels)


def read_labels(comm: Comm, path: Path, encoding: str | None) -> NodeList:
    """Collective. Each line is a name as it stands, so there are no quotes and no comments."""
    file = TextFile(path, encoding)
    on_root(comm, lambda: check_is_text(file))

    def collect(batches: Iterator[Batch], ledger: Ledger) -> Text:
        names = []
        for batch in batches:
            ledger.keep(batch)
            names.append(as_text(batch.columns[0]))
        return joined_text(names)

    table = Table(Dialect(WHOLE_LINES, quotes=False, comments=NO_COMMENTS), Shape([0], 1))
    labels, ledger = read_rows(comm, [file], table, collect)
    owners = Ownership.of_counts(comm, len(labels))
    check_index_width(owners.total)
    lines = ledger.kept_lines() + ledger.lines_before[0]
    if len(late := np.flatnonzero(lines != owners.ids() + 1)):
        line = owners.start + int(late[0]) + 1 - ledger.lines_before[0]
        ledger.refuse(Fault(0, line, "the line is blank, but each names a node; fill or remove it"))
    ledger.settle(comm)
    listed = NodeList.of_span(comm, file.name, range(owners.total))
    labels = _checked_labels(comm, file.name, shift(labels, owners, listed.keys.owners))
    return replace(listed, labels=labels, by_line=True)


def _delimiter(file: TextFile) -> str:
    """Names may hold commas and spaces, so those separate only where the whole sample agrees."""
    delimiter = find_delimiter(file) or ("," if file.suffix == ".csv" else "\t")
    sample = take_sample(file, Dialect(delimiter))
    split = [len(row) > 1 for row in sample.below(sample.title_rows()).rows]
    if all(split) or (any(split) and delimiter == "\t") or (file.suffix == ".csv" and any(split)):
        return delimiter
    words = take_sample(file, Dialect(SPACES))
    ids = words.below(_heading(words).rows)
    return SPACES if ids.is_numeric(0) and len(ids.column(1)) == len(ids.rows) else WHOLE_LINES


def _has_title_over_one_column(sample: Sample) -> bool:
    """A phrase, and then a word that is far likelier a heading than a name."""
    match [filled(row) for row in sample.rows[:3]]:
        case [[title], [word], [_]]:
            return " " in title and plain(word) in ("node", "vertex", "id", *_NAME_WORDS)
    return False


def _heading(sample: Sample) -> Heading:
    table = sample.below(titles := sample.title_rows() or int(_has_title_over_one_column(sample)))
    first = filled(table.rows[0])
    known = [len(word) > 1 and is_one_of(word, NODES) for word in first]
    usual = all(known[:1]) and sum(known) >= min(2, len(known))
    if (
        len(table.rows) > 1
        and not any(map(is_number, first))
        and (usual or table.has_text_above_numbers())
    ):
        return Heading(first, titles + 1)
    return Heading(shows_header=_shows_header)


def _shows_header(sample: Sample) -> bool:
    return _heading(sample).header is not None


def _words_show_header(lines: Sample) -> bool:
    return _shows_header(replace(lines, rows=[row[0].split() or row for row in lines.rows]))


def _shape(body: Sample, header: Row | None) -> Shape:
    """Keys and then names, unless the header has them elsewhere."""
    wanted = [0, 1] if body.column(1) else [0]
    if header is None:
        return Shape(wanted, len(wanted), TO_THE_END if wanted[1:] else 1)
    words = list(map(plain, header))
    names = [k for k, word in enumerate(words) if word in _NAME_WORDS]
    if names[:1] == [0] and "id" in words:
        wanted = [words.index("id"), 0]
    elif names and names[0] > 1 and not is_one_of(header[1], NODES):
        wanted = [0, names[0]]
    return Shape(wanted, max(wanted) + 1, max(len(header), len(wanted)))


def _node_table(files: Sequence[TextFile]) -> tuple[Table, bool]:
    """How to read the files, and whether the first space of a line ends its id."""
    check_is_text(files[0])
    if (first := first_with_rows(files)) is None:
        raise InputError(f"{files[0].name} lists no nodes; check the file given to --nodes")
    dialect = Dialect(_delimiter(files[first]))
    sample = take_sample(files[first], dialect)
    heading = _heading(sample)
    if dialect.delimiter != SPACES:
        return Table(dialect, _shape(sample.below(heading.rows), heading.header), heading), False
    if heading.rows:
        lines = take_sample(files[first], Dialect(WHOLE_LINES), heading.rows).rows
        heading = Heading(lines[-1], heading.rows)
    else:
        heading = Heading(shows_header=_words_show_header)
    return Table(Dialect(WHOLE_LINES), Shape([0], 1), heading), True


def _split_at_first_space(batch: Batch) -> Batch:
    parts = pc.extract_regex(as_text(batch.columns[0]), _ID_AND_NAME)
    key, quoted, bare = map(parts.field, range(3))
    return replace(batch, columns=[key, pc.if_else(blank(bare), quoted, bare)])


def _span_of(keys: Nodes) -> range | None:
    """Collective. Ascending keys as a range, if they are one."""
    if is_text(keys.names):
        return None
    ends = keys.owners.comm.allgather([*keys.names[:1].tolist(), *keys.names[-1:].tolist()])
    extremes = [key for pair in ends for key in pair]
    if not extremes or extremes[-1] - extremes[0] + 1 != keys.owners.total:
        return None
    return range(extremes[0], extremes[-1] + 1)


def read_nodes(comm: Comm, paths: Sequence[Path], encoding: str | None) -> NodeList:
    """Collective. A key on each row, and perhaps a name; further columns are ignored."""
    files = [TextFile(each, encoding) for each in expand_inputs(comm, list(map(str, paths)))]
    table, at_space = on_root(comm, lambda: _node_table(files))
    name, labelled = (
        describe([file.name for file in files]),
        at_space or len(table.shape.wanted) > 1,
    )

    def collect(batches: Iterator[Batch], ledger: Ledger) -> tuple[Mentions, Text]:
        mentions, labels = Mentions(1), []
        for batch in batches:
            batch = named(_split_at_first_space(batch) if at_space else batch, ledger, 1)
            ledger.keep(batch)
            mentions.add(batch.columns[0])
            if labelled:
                keys, names = map(as_text, batch.columns)
                labels.append(pc.if_else(blank(names), keys, names))
        return mentions, joined_text(labels)

    (mentions, labels), ledger = read_rows(comm, files, table, collect)
    keys, count = number(comm, mentions), total(comm, mentions.count)
    header = f", under the header {shown(table.heading.header[0])}" if table.heading.header else ""
    note(f"{name}: declares {counted(keys.owners.total, 'node')}{' with names' * labelled}{header}")
    if not labelled:
        if count > keys.owners.total:
            note(f"{name}: merged {counted(count - keys.owners.total, 'repeated node')}")
        return NodeList(name, keys, _span_of(keys))
    ids = np.concatenate([np.empty(0, np.uint32), *mentions.blocks()])
    if count > keys.owners.total:
        ledger.reject_kept(
            repeats(comm, ids.astype(np.int64)),
            lambda row: (
                f"the id of {shown(cell(labels, row))} is listed twice; keep one of the rows"
            ),
        )
        ledger.settle(comm)
    (labels,) = place(keys.owners, ids, labels)
    return NodeList(name, keys, _span_of(keys), _checked_labels(comm, name, labels))
