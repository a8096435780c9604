from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from spectra.cli.run import Run


def lookup(
    run: "Run",
    result: Annotated[
        str, typer.Argument(metavar="RESULT", help="A table or tree, in any format.")
    ],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="Exactly as in the graph.")
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="One more, which may start with a dash. Repeatable."),
    ] = None,
) -> None:
    """Show the rows of a result that have these names.

    Example: spectra lookup scores.h5 org.wikipedia org.python
    """
    from spectra.jobs.looking_up import lookup

    run.deliver(lookup(run.task([result]), [*(names or ()), *(name or ())]))
