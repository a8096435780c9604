"""Turning the classes of `spectra.options` into flags, and flags and config files back again."""

import inspect
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperArgument, TyperCommand
from typer.models import ArgumentInfo

from spectra.cli import launch
from spectra.cli.commands import PANEL_OF, function_of
from spectra.cli.invocation import Errand, Invocation, Parsed
from spectra.cli.progress import announcing_compilation
from spectra.errors import InputError, guess
from spectra.options import Common, Options
from spectra.options.inspecting import choices_of, is_group
from spectra.parallel.stopping import stop_request

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...", help="A stored graph (.h5), or files, globs or folders of links."
    ),
]


def _apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """The file's settings become the defaults, so flags win."""
    if path is None:
        return None
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"--config {path}: {getattr(error, 'strerror', error)}") from None
    flags = {
        flag.lstrip("-"): (parameter, flag in parameter.secondary_opts)
        for parameter in context.command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("-") and flag != "--config"
    }
    context.default_map = {}
    for key, value in settings.items():
        if key.replace("_", "-") not in flags:
            raise InputError(
                f"{path}: unknown key {key}{guess(key, flags)}; "
                f"keys are the flags of `{context.command_path}`"
            )
        parameter, negated = flags[key.replace("_", "-")]
        is_switch = getattr(parameter, "is_flag", False)
        items = value if isinstance(value, list) and parameter.multiple else [value]
        if any(
            isinstance(item, list | dict) or isinstance(item, bool) != is_switch for item in items
        ):
            raise InputError(
                f"{path}: {key} takes {'true or false' if is_switch else 'a number or text'}"
            )
        # As text, numbers go through the flags' own parsing, which does not round 1.5 to a count.
        typed = [item != negated if is_switch else str(item) for item in items]
        context.default_map[str(parameter.name)] = typed if parameter.multiple else typed[0]
    return path


def _parameter(
    name: str, annotation: Any, default: Any = inspect.Parameter.empty
) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _one_of(choices: Sequence[str]) -> str:
    return f" One of: {', '.join(choices)}." * bool(choices)


class _Command(TyperCommand):
    """Typer's help puts braces round each argument."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if isinstance(each, TyperArgument))
        return ["[OPTIONS]", *(str(each.metavar) for each in arguments)]


def _explained_arguments(parameters: Sequence[inspect.Parameter]) -> Iterator[str]:
    """Paragraphs for the help, in place of typer's panel with its column of Python types."""
    for each in parameters:
        for about in get_args(each.annotation):
            if isinstance(about, ArgumentInfo):
                about.hidden, about.metavar = True, about.metavar or each.name.upper()
                yield f"{about.metavar}  {about.help}{_one_of(choices_of(each.annotation))}"


def _flag(field: Field[Any], panel: str) -> inspect.Parameter:
    names = field.metadata["flag"].split() or ["--" + field.name.replace("_", "-")]
    choices = choices_of(field.type)  # in the help, not in a column that would squeeze it
    option = typer.Option(
        *names,
        help=field.metadata["help"] + _one_of(choices),
        metavar=field.metadata["metavar"]
        or (None if field.type in (bool, bool | None) else "NAME"),
        rich_help_panel=panel,
        show_default=field.default not in (None, False, ()),
        readable=False,  # the readers explain a missing or forbidden file better
    )
    if get_origin(field.type) is tuple:
        repeated: Any = list[get_args(field.type)[0]]  # type: ignore[misc]
        return _parameter(field.name, Annotated[repeated, option], [])
    return _parameter(field.name, Annotated[field.type, option], field.default)


def _flags(command: Callable[..., None]) -> Iterator[inspect.Parameter]:
    config = typer.Option(
        help="TOML whose keys are these flags; flags win.",
        metavar="FILE",
        callback=_apply_config,
        is_eager=True,
        rich_help_panel=Common.panel,
    )
    yield _parameter("context", typer.Context)
    _, *parameters = inspect.signature(command).parameters.values()
    for each in [*parameters, _parameter("common", Common)]:
        if is_group(each.annotation):
            yield from (_flag(field, each.annotation.panel) for field in fields(each.annotation))
        else:
            yield _parameter(each.name, each.annotation, each.default)
    yield _parameter("config", Annotated[Path | None, config], None)


def _run_on_ranks(
    command: Callable[..., None],
    parsed: Parsed,
    invocation: Invocation,
    common: Common,
    config: Path | None,
) -> None:
    arguments = list(parsed.arguments.values())
    stop_request.is_possible = parsed.checkpoint is not None
    comm = launch.start_ranks(invocation.petsc_options)
    with announcing_compilation(comm.rank == 0 and not common.quiet):
        from spectra.cli.run import Run

        run = Run(comm, parsed.name, invocation, common, config, arguments)
        with run.reporting():
            command(run, *arguments)


def register(app: typer.Typer, name: str) -> None:
    """Add a command. It takes a `Run` or an `Errand`, then parameters and groups of options."""
    command = function_of(name)
    first, *parameters = inspect.signature(command).parameters.values()

    def invoke(context: typer.Context, config: Path | None, **flags: Any) -> Parsed | None:
        def group(kind: type[Options]) -> Any:
            given = {field.name: flags[field.name] for field in fields(kind)}
            return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})

        arguments = [
            group(each.annotation) if is_group(each.annotation) else flags[each.name]
            for each in parameters
        ]
        parsed = Parsed(name, dict(zip((each.name for each in parameters), arguments, strict=True)))
        if context.obj.only_parse:
            return parsed
        if first.annotation is Errand:
            command(Errand(name, context.obj, group(Common)), *arguments)
        else:
            _run_on_ranks(command, parsed, context.obj, group(Common), config)
        return None

    invoke.__signature__ = inspect.Signature(list(_flags(command)))  # type: ignore[attr-defined]
    invoke.__annotations__ = {}
    summary, _, example = inspect.cleandoc(command.__doc__ or "").partition("Example:")
    summary = "\n\n".join([summary.rstrip(), *_explained_arguments(parameters)])
    app.command(
        name,
        cls=_Command,
        help=summary,
        epilog=f"Example: {example.strip()}",
        rich_help_panel=PANEL_OF[name],
    )(invoke)
