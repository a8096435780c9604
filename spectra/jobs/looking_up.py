"""The job behind `lookup`: the rows of a stored result that have given names."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.compiled import Longs
from spectra.formats.hdf5 import StoredColumns, is_hdf5
from spectra.formats.side.reading import Source
from spectra.formats.tables import HeldTable
from spectra.formats.tabular.batches import shown
from spectra.graph.name_table import integers_in
from spectra.jobs.results import Result
from spectra.jobs.task import Task
from spectra.options import require
from spectra.parallel.agree import Comm, on_root, reduced
from spectra.parallel.columns import Column, Text, as_text, is_text, take
from spectra.parallel.ownership import Ownership
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import counted, note, stage


@contextmanager
def _opened(comm: Comm, source: Source) -> Iterator[tuple[list[str], Callable[[str], Column]]]:
    """The headings, and what reads this rank's share of a column: one at a time is enough."""
    if isinstance(source, HeldTable):
        yield list(source.columns), source.columns.__getitem__
        return
    require(
        on_root(comm, lambda: is_hdf5(source)),
        f"{source} is not a stored result; save one with -o result.h5",
    )
    with StoredColumns(comm, source, "table", "tree") as store:
        yield json.loads(store.attributes["columns"]), store.read


def _matches(column: Column, wanted: Text) -> tuple[Longs, Longs]:
    """The rows that hold a wanted name, and which name each holds."""
    candidates, numbers = wanted, np.arange(len(wanted))
    if not is_text(column):
        integers, exact = integers_in(wanted)
        candidates, numbers = integers[exact], numbers[exact]
    places = pc.fill_null(pc.index_in(column, pa.array(candidates)), -1).to_numpy()
    rows = np.flatnonzero(places >= 0)
    return rows, numbers[places[rows]]


def lookup(task: Task, names: Sequence[str]) -> Result:
    """Collective. In the order of `names`; the rows of one name keep the order of the file."""
    comm, paths = task.comm, task.paths
    require(len(paths) == 1, f"that names {counted(len(paths), 'file')}; give one result")
    wanted = list(dict.fromkeys(str(name).encode(errors="replace").decode() for name in names))
    require(bool(wanted), "give at least one name to look up")
    with stage(comm, "read"), _opened(comm, task.side_input(paths[0])) as (headings, read):
        require("node" in headings, f"{paths[0]} has no column `node`, so no names to look up")
        nodes = read("node")
        owners = Ownership.of_counts(comm, len(nodes))
        rows, asked = _matches(nodes, as_text(wanted))
        counts = reduced(comm, np.bincount(asked, minlength=len(wanted)))
        missing = [shown(wanted[k]) for k in np.flatnonzero(counts == 0)]
        more = f" and {len(missing) - 5:,} more" * (len(missing) > 5)
        require(not missing, f"{paths[0]} has no row for {', '.join(missing[:5])}{more}")
        task.expect_rows(found := int(counts.sum()))
        sorting = Sorting(comm, [asked, rows + owners.start])
        table = {
            heading: sorting.apply(take(nodes if heading == "node" else read(heading), rows))
            for heading in headings
        }
    note(f"{counted(found, 'row')} of {owners.total:,}")
    return Result(table, {"rows": found})
