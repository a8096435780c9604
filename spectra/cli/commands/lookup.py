from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from spectra.cli.run import Run


def lookup(
    run: "Run",
    result: Annotated[str, typer.Argument(metavar="RESULT.h5", help="A stored table or tree.")],
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Exactly as in the graph.")],
) -> None:
    """Show the rows of a stored result that have these names.

    Example: spectra lookup scores.h5 org.wikipedia org.python
    """
    from spectra.jobs.looking_up import lookup

    run.deliver(lookup(run.task([result]), names))
