"""What a group of options is, and the group that every command has."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import ClassVar, TypeVar

from spectra.errors import InputError

_T = TypeVar("_T")


def option(default: _T, description: str, metavar: str | None = None, flag: str = "") -> _T:
    """A field that is also a flag, named like the field unless `flag` says otherwise."""
    metadata = {"help": description, "metavar": metavar, "flag": flag}
    return field(default=default, metadata=metadata)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


@dataclass(frozen=True)
class Options:
    """A group of options, shown under the heading `panel` in the help."""

    panel: ClassVar[str]

    def given(self) -> list[str]:
        """The flags that differ from their defaults."""
        changed = (each for each in fields(self) if getattr(self, each.name) != each.default)
        return [
            "--" + "no-" * (getattr(self, each.name) is False) + each.name.replace("_", "-")
            for each in changed
        ]

    def files(self) -> list[Path]:
        """The files that these options name."""
        return [value for value in vars(self).values() if isinstance(value, Path)]


@dataclass(frozen=True)
class Common(Options):
    panel = "Output"

    output: tuple[Path, ...] = option(
        (), "Where to write; the extension picks the format. Repeatable.", "FILE", "--output -o"
    )
    record: Path | None = option(None, "Write sizes, times and memory as JSON.", "FILE")
    quiet: bool = option(False, "Show no progress and no summary.", flag="--quiet -q")
