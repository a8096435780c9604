from typing import TYPE_CHECKING, Annotated

import typer

from spectra.options import Stopping

if TYPE_CHECKING:
    from spectra.cli.run import Run

TreeFile = Annotated[
    str, typer.Argument(metavar="TREE.h5", help="A tree that cocluster or cluster wrote.")
]


def cut(run: "Run", tree: TreeFile, stopping: Stopping) -> None:
    """Take coarser clusters from a stored tree, by merging its leaves.

    Example: spectra cut tree.h5 --clusters 8 -o clusters.tsv
    """
    from spectra.jobs.trees import cut

    run.deliver(cut(run.task([tree]), stopping))
