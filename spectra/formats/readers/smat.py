"""`.smat`: the rows, columns and entries of a matrix, and then `i j value` counted from 0."""

from collections.abc import Sequence

from spectra.formats.links import Links
from spectra.formats.readers.common import (
    check_count,
    declared_spans,
    matrix_file,
    read_coordinates,
    stated_sizes,
)
from spectra.formats.text.files import TextFile
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root
from spectra.parallel.stages import counted, note


def read(comm: Comm, files: Sequence[TextFile], reading: Reading) -> Links:
    """Collective."""
    file = matrix_file(files, reading, "an .smat file")
    line, sizes = on_root(comm, lambda: stated_sizes(file, [3], "rows, columns and entries"))
    place, (rows, columns, entries) = f"{file.name}, line {line}", map(int, sizes)
    spans = on_root(
        comm, lambda: declared_spans(comm, place, (rows, columns), 0, reading.two_sided)
    )
    note(f"{file.name}: .smat, {rows:,} x {columns:,}, {counted(entries, 'value')}")
    links, count = read_coordinates(comm, file, reading, spans, values=1)
    check_count(place, entries, count)
    return links
