from typing import TYPE_CHECKING, Annotated

import typer

from spectra.options import Distribution, Reading, Stopping, require
from spectra.options.plotting import Kind, Plotting

if TYPE_CHECKING:
    from spectra.cli.run import Run


def plot(
    run: "Run",
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="The picture.")],
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="What that kind takes.")],
    plotting: Plotting,
    stopping: Stopping,
    reading: Reading,
    distribution: Distribution,
) -> None:
    """Draw a picture, as PNG, SVG or PDF, of a graph of any size or of a result.

    \b
    fiedler      TREE.h5
    tree         TREE.h5
    matrix       a graph, and perhaps its TREE.h5
    degrees      a graph
    convergence  records of pagerank, or what bench --history wrote
    load         a graph with --parts, or a result of partition or bench
    scaling      a result of bench scaling, or records on several rank counts
    embedding    a result of embed or svd, and perhaps a tree or labels

    Example: spectra plot matrix bids.csv tree.h5 -o matrix.png
    """
    from spectra.jobs.plotting import plot
    from spectra.jobs.task import Task
    from spectra.parallel.stages import stage
    from spectra.visuals.picture import check_picture_name

    require(bool(run.outputs), f"say where the picture should go, as in -o {kind}.png")
    for path in run.outputs:
        check_picture_name(path)
    task = Task(run.comm, run.begin(inputs), run.figures)
    picture = plot(task, kind, plotting, stopping, reading, distribution)
    with stage(run.comm, "write"):
        picture.save(*run.outputs)
