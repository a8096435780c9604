from typing import TYPE_CHECKING, Annotated

import typer

from spectra.options import Distribution, Reading, require
from spectra.options.reporting import Reporting

if TYPE_CHECKING:
    from spectra.cli.run import Run

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="Results, trees, --record files and a graph, in any order."
    ),
]


def report(
    run: "Run", files: Files, reporting: Reporting, reading: Reading, distribution: Distribution
) -> None:
    """Make one web page of results, which needs no network and is small enough to send.

    Example: spectra report tree.h5 run.json graph.h5 -o report.html
    """
    from spectra.formats.output import STANDARD_OUTPUT, together, write_in_rank_order
    from spectra.jobs.reporting import report
    from spectra.jobs.task import Task
    from spectra.parallel.stages import note, stage

    require(bool(run.outputs), "say where the page should go, as in -o report.html")
    for path in run.outputs:
        is_page = path == STANDARD_OUTPUT or path.suffix.lower() in (".html", ".htm")
        require(is_page, f"-o {path}: the name must end in .html")
    page = report(Task(run.comm, run.begin(files), run.figures), reporting, reading, distribution)
    with stage(run.comm, "write"), together(run.comm):
        for path in run.outputs:
            write_in_rank_order(run.comm, path, [page])
    note(f"a page of {len(page) / 1e6:.2f} MB")
