"""The `spectra` command."""

import gc
import importlib
import pkgutil
import sys
import time
from collections.abc import Sequence
from typing import Annotated

import typer

from spectra import __version__
from spectra.cli import commands, launch
from spectra.cli.invocation import Invocation
from spectra.cli.parsing import register
from spectra.errors import InputError

app = typer.Typer(
    name="spectra",
    help="PageRank and spectral co-clustering of very large graphs. Run it alone or under mpiexec.",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    register(app, getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))


@app.callback(invoke_without_command=True)
def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        typer.echo(f"spectra {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise InputError("name a command; `spectra --help` lists them")


def execute(arguments: Sequence[str], began: float) -> None:
    """Run one command line. `began` is when the process did, by `time.perf_counter`."""
    Invocation.of(arguments, began).carry_out(app)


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
