from typing import TYPE_CHECKING, Annotated

import typer

from spectra.cli.commands.cut import TreeFile
from spectra.options import Stopping

if TYPE_CHECKING:
    from spectra.cli.run import Run


def describe(
    run: "Run",
    tree: TreeFile,
    stopping: Stopping,
    top: Annotated[int, typer.Option(metavar="N", help="Names to show of each side.")] = 5,
) -> None:
    """Say what each cluster of a stored tree is: its size, its tightness, its telling names.

    Example: spectra describe tree.h5 --depth 3
    """
    from spectra.jobs.trees import describe

    run.deliver(describe(run.task([tree]), stopping, top))
