"""A command line, from the words typed to the checked arguments."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import typer

from spectra import __version__
from spectra.errors import InputError, SpectraError
from spectra.options import Common, require
from spectra.options.checkpointing import Checkpointing


@dataclass(frozen=True)
class Invocation:
    """The command line as typed, the part of it after `--`, and when the process began."""

    arguments: list[str]
    petsc_options: list[str]
    began: float
    only_parse: bool = False

    @classmethod
    def of(cls, arguments: Sequence[str], began: float, only_parse: bool = False) -> "Invocation":
        split = arguments.index("--") if "--" in arguments else len(arguments)
        return cls(list(arguments), list(arguments[split + 1 :]), began, only_parse)

    def carry_out(self, app: typer.Typer) -> Any:
        own = takewhile(lambda word: word != "--", self.arguments)
        try:
            return app(list(own), "spectra", standalone_mode=False, obj=self)
        except typer.TyperException as error:
            context = getattr(error, "ctx", None)
            message = error.format_message().rstrip(".")
            raise InputError(
                f"{message}; see `{context.command_path if context else 'spectra'} --help`"
            ) from None


@dataclass(frozen=True)
class Parsed:
    """A command, and its checked arguments by the names of its parameters."""

    name: str
    arguments: dict[str, Any]

    @property
    def checkpoint(self) -> Path | None:
        groups = (each for each in self.arguments.values() if isinstance(each, Checkpointing))
        return next((each.checkpoint for each in groups), None)


@dataclass(frozen=True)
class Errand:
    """What a command takes in place of a `Run` if it must work where MPI does not."""

    app: typer.Typer
    name: str
    invocation: Invocation
    common: Common

    @property
    def commands(self) -> list[str | None]:
        return [command.name for command in self.app.registered_commands]

    def parse(self, arguments: Sequence[str]) -> Parsed:
        """Check another command line, without running it."""
        parsed = Invocation.of(arguments, self.invocation.began, True).carry_out(self.app)
        require(isinstance(parsed, Parsed), "that command line has no work to do")
        return parsed

    def note(self, line: str) -> None:
        if not self.common.quiet:
            print(line, file=sys.stderr)

    def record(self, **figures: object) -> None:
        if path := self.common.record:
            record = {"command": self.name, "version": __version__, **figures}
            try:
                path.write_text(json.dumps(record, indent=2) + "\n")
            except OSError as error:
                raise SpectraError(f"cannot write {path}: {error.strerror}") from None
