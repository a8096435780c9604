from typing import TYPE_CHECKING, Annotated

import typer

from spectra.options.comparing import Comparison

if TYPE_CHECKING:
    from spectra.cli.run import Run


def compare(
    run: "Run",
    a: Annotated[str, typer.Argument(metavar="A", help="A ranking, in any result format.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later or other one.")],
    options: Comparison,
) -> None:
    """Join two rankings on their names: who rose and fell, and how far the two agree.

    Example: spectra compare march.h5 april.h5 --top 20
    """
    from spectra.jobs.comparing import compare

    task = run.task([a] if a == b else [a, b])
    if a == b:
        task.paths = [*task.paths] * 2
    run.deliver(compare(task, options))
