"""A command line, from the words typed to the checked arguments."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import typer

from spectra import __version__
from spectra.errors import InputError, SpectraError
from spectra.options import Common, require
from spectra.options.checkpointing import checkpoint_in


@dataclass(frozen=True)
class Invocation:
    """The command line as typed, when the process began, and what parses a command line."""

    arguments: list[str]
    began: float
    app_for: Callable[[Sequence[str]], typer.Typer]
    only_parse: bool = False

    @property
    def petsc_options(self) -> list[str]:
        """The part after `--`."""
        return self.arguments[len(self._own_words()) + 1 :]

    def _own_words(self) -> list[str]:
        return list(takewhile(lambda word: word != "--", self.arguments))

    def carry_out(self) -> Any:
        words = self._own_words()
        try:
            return self.app_for(words)(words, "spectra", standalone_mode=False, obj=self)
        except typer.TyperException as error:
            context = getattr(error, "ctx", None)
            message = error.format_message().rstrip(".")
            manual = f"`{context.command_path if context else 'spectra'} --help`"
            raise InputError(
                f"{message} See {manual}" if message.endswith("?") else f"{message}; see {manual}"
            ) from None


@dataclass(frozen=True)
class Parsed:
    """A command, and its checked arguments by the names of its parameters."""

    name: str
    arguments: dict[str, Any]

    @property
    def checkpoint(self) -> Path | None:
        return checkpoint_in(self.arguments.values())


@dataclass(frozen=True)
class Errand:
    """What a command takes in place of a `Run` if it must work where MPI does not."""

    name: str
    invocation: Invocation
    common: Common

    def parse(self, arguments: Sequence[str]) -> Parsed:
        """Check another command line, without running it."""
        parsed = replace(self.invocation, arguments=list(arguments), only_parse=True).carry_out()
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
