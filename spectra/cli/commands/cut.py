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
    from spectra.jobs.trees import read_tree, result_of

    run.check_table_names()
    coarser = read_tree(run.comm, run.begin([tree]), stopping)
    result = result_of(coarser)
    run.figures |= result.figures
    run.expect_rows(result.figures["nodes"])
    run.write(result.table, annex=result.annex)
