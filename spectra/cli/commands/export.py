from typing import TYPE_CHECKING, Annotated

import typer

from spectra.cli.parsing import Inputs
from spectra.options import Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run

Parts = Annotated[int | None, typer.Option(min=1, metavar="N", help="Write N part files.")]


def export(run: "Run", inputs: Inputs, reading: Reading, parts: Parts = None) -> None:
    """Write a graph as an edge list (.tsv, .csv, .txt), .parquet, .mtx or .metis.

    Example: spectra export graph.h5 -o links.tsv.gz --parts 8
    """
    from spectra.jobs.saving import export, planned_files
    from spectra.jobs.task import Task

    run.require_output("links.tsv")
    paths = run.begin(inputs, planned_files(run.outputs, parts))
    export(Task(run.comm, paths, run.figures), run.outputs, reading, parts)
