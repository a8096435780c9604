"""The `spectra` command."""

import gc
import sys
import time
from collections.abc import Sequence
from typing import Annotated

import typer

from spectra import __version__
from spectra.cli import launch
from spectra.cli.commands import PANEL_OF
from spectra.cli.invocation import Invocation
from spectra.cli.parsing import register
from spectra.errors import InputError


def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        typer.echo(f"spectra {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise InputError("name a command; `spectra --help` lists them")


def _app_for(arguments: Sequence[str]) -> typer.Typer:
    """With only the command that is named, if one is: setting up all takes a tenth of a second."""
    app = typer.Typer(
        name="spectra",
        help="PageRank and spectral co-clustering of very large graphs. "
        "Run it alone or under mpiexec.",
        epilog="`spectra COMMAND --help` lists a command's options, and gives an example.",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
    )
    app.callback(invoke_without_command=True)(_without_command)
    for name in arguments[:1] if arguments and arguments[0] in PANEL_OF else PANEL_OF:
        register(app, name)
    return app


def execute(arguments: Sequence[str], began: float) -> None:
    """Run one command line. `began` is when the process did, by `time.perf_counter`."""
    Invocation(list(arguments), began, _app_for).carry_out()


def main() -> None:
    began, arguments = time.perf_counter(), sys.argv[1:]
    if {"-h", "--help", "--version"} & set(arguments) and not launch.is_first_rank():
        return
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    launch.share_cores()
    launch.choose_network()
    sys.meta_path.insert(0, launch.WithoutPandas())
    launch.end_on_signals()
    try:
        execute(arguments, began)
    except Exception as error:
        launch.fail(error)
    launch.finish(0)
