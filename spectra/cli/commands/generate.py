from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spectra.cli.commands.export import Parts
from spectra.options import Distribution, require

if TYPE_CHECKING:
    from spectra.cli.run import Run


def generate(
    run: "Run",
    kind: Annotated[
        Literal["web", "rmat", "bids"],
        typer.Argument(help="A crawl, an R-MAT graph, or a market with planted submarkets."),
    ],
    vertices: Annotated[str, typer.Option(metavar="N", help="Nodes; for bids, ROWSxCOLUMNS.")],
    edges: Annotated[int, typer.Option(metavar="M", help="Distinct links.")],
    distribution: Distribution,
    seed: Annotated[int, typer.Option(metavar="S", help="Picks the graph.")] = 0,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For bids: write the planted submarkets.")
    ] = None,
    parts: Parts = None,
) -> None:
    """Make a synthetic graph, the same on any number of ranks.

    Example: spectra generate web --vertices 1000000 --edges 14000000 --seed 1 -o web.h5
    """
    from spectra.formats.tables import check_table_name
    from spectra.jobs.generating import generate
    from spectra.jobs.saving import planned_files
    from spectra.jobs.task import Task

    require(truth is None or kind == "bids", f"--truth is for bids; {kind} plants no submarkets")
    run.require_output("graph.h5")
    truths = [truth] if truth else []
    for path in truths:
        check_table_name(path)
    task = Task(run.comm, run.begin([], planned_files(run.outputs, parts) + truths), run.figures)
    planted = generate(task, kind, vertices, edges, seed, run.outputs, distribution, parts)
    run.write(planted, truths)
