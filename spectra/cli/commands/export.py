from typing import TYPE_CHECKING, Annotated

import typer

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run

Parts = Annotated[int | None, typer.Option(min=1, metavar="N", help="Write N part files.")]


def export(run: "Run", inputs: Inputs, reading: Reading, parts: Parts = None) -> None:
    """Write a graph as an edge list (.tsv, .csv, .txt), .parquet, .mtx or .metis.

    Example: spectra export graph.h5 -o links.tsv.gz --parts 8
    """
    from spectra.jobs.loading import load_graph, summarize
    from spectra.jobs.saving import planned_files, save_graph

    run.require_output("links.tsv")
    paths = run.begin(inputs, planned_files(run.outputs, parts))
    distribution = Distribution(order="file")
    graph = load_graph(run.comm, paths, reading, distribution)
    run.figures |= summarize(graph)
    save_graph(graph, run.outputs, distribution, parts)
