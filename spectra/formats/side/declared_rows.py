"""The rows of the files that declare nodes, as text or Parquet: which columns hold what."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import pyarrow.compute as pc

from spectra.errors import InputError
from spectra.formats.detection import check_is_text, is_parquet
from spectra.formats.tabular.batches import Batch, Ledger
from spectra.formats.tabular.cells import blank, is_number
from spectra.formats.tabular.column_words import NODES, is_one_of, plain
from spectra.formats.tabular.sample import Row, Sample, filled
from spectra.formats.text.fields import NO_COMMENTS
from spectra.formats.text.files import TO_THE_END, TextFile
from spectra.formats.text.parts import Heading, first_with_rows
from spectra.formats.text.sample import find_delimiter, take_sample
from spectra.formats.text.scanner import SPACES, WHOLE_LINES, Dialect, Shape
from spectra.formats.text.sharing import TextPlan, read_rows
from spectra.parallel.agree import Comm, agreeing, on_root
from spectra.parallel.columns import as_text

_NAME_WORDS = ("label", "name", "url")
_ID_AND_NAME = r'(?s)^(?P<id>\S*)\s*(?:"(?P<quoted>.*)"|(?P<bare>.*))$'
_T = TypeVar("_T")
Consumer: TypeAlias = Callable[[Iterator[Batch], Ledger], _T]  # as `read_rows` takes it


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


def _node_table(files: Sequence[TextFile]) -> tuple[TextPlan, bool]:
    """How to read the files, and whether the first space of a line ends its id."""
    check_is_text(files[0])
    if (first := first_with_rows(files)) is None:
        raise InputError(f"{files[0].name} lists no nodes; check the file given to --nodes")
    dialect = Dialect(_delimiter(files[first]))
    sample = take_sample(files[first], dialect)
    heading = _heading(sample)
    if dialect.delimiter != SPACES:
        return TextPlan(dialect, _shape(sample.below(heading.rows), heading.header), heading), False
    if heading.rows:
        lines = take_sample(files[first], Dialect(WHOLE_LINES), heading.rows).rows
        heading = Heading(lines[-1], heading.rows)
    else:
        heading = Heading(shows_header=_words_show_header)
    return TextPlan(Dialect(WHOLE_LINES), Shape([0], 1), heading), True


def _split_at_first_space(batch: Batch) -> Batch:
    parts = pc.extract_regex(as_text(batch.columns[0]), _ID_AND_NAME)
    key, quoted, bare = map(parts.field, range(3))
    return replace(batch, columns=[key, pc.if_else(blank(bare), quoted, bare)])


def _label_column(sample: Sample) -> list[int]:
    header = sample.rows[0]
    found = [k for k, word in enumerate(header) if plain(word) in _NAME_WORDS or len(header) == 1]
    if len(found) != 1:
        raise sample.unclear(
            "cannot tell which column holds the labels", "call it label, and no other name or url"
        )
    return found


def _node_columns(sample: Sample) -> Sequence[int]:
    if len(sample.rows) == 1:
        raise InputError(f"{sample.name} lists no nodes; check the file given to --nodes")
    return _shape(sample.below(1), sample.rows[0]).wanted


def _read_parquet(
    comm: Comm,
    files: Sequence[TextFile],
    choose: Callable[[Sample], Sequence[int]],
    consume: Consumer[_T],
) -> tuple[_T, Ledger, list[str]]:
    """Collective. Also returns the headings of the chosen columns."""
    from spectra.formats.tabular.parquet import Parts, batches_of_share  # slow to import

    parts = on_root(comm, lambda: Parts.of(files))
    wanted, ledger = choose(parts.sample), Ledger([file.name for file in files], unit="row")
    with agreeing(comm):
        result = consume(batches_of_share(comm, files, parts, wanted, ledger), ledger)
    ledger.settle(comm)
    return result, ledger, [parts.sample.rows[0][k] for k in wanted]


def read_label_rows(comm: Comm, file: TextFile, consume: Consumer[_T]) -> tuple[_T, Ledger]:
    """Collective. A line is a name as it stands, so there are no quotes and no comments."""
    if on_root(comm, lambda: is_parquet(file)):
        return _read_parquet(comm, [file], _label_column, consume)[:2]
    on_root(comm, lambda: check_is_text(file))
    table = TextPlan(Dialect(WHOLE_LINES, quotes=False, comments=NO_COMMENTS), Shape([0], 1))
    return read_rows(comm, [file], table, consume)


def read_node_rows(
    comm: Comm, files: Sequence[TextFile], consume: Consumer[_T]
) -> tuple[_T, Ledger, Row | None, bool]:
    """Collective. Batches of keys and perhaps names; also any header, and whether names came."""
    if on_root(comm, lambda: is_parquet(files[0])):
        result, ledger, header = _read_parquet(comm, files, _node_columns, consume)
        return result, ledger, header, len(header) > 1
    table, at_space = on_root(comm, lambda: _node_table(files))

    def split_and_consume(batches: Iterator[Batch], ledger: Ledger) -> _T:
        return consume(map(_split_at_first_space, batches) if at_space else batches, ledger)

    result, ledger = read_rows(comm, files, table, split_and_consume)
    return result, ledger, table.heading.header, at_space or len(table.shape.wanted) > 1
