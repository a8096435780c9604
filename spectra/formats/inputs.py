"""From what the user typed to a list of files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from spectra.errors import InputError
from spectra.formats.text.files import STANDARD_INPUT
from spectra.parallel.agree import Comm, on_root

CRAWL_FOLDERS = ("edges", "vertices")  # as Common Crawl publishes its graphs


def _natural(path: Path) -> tuple[list[int | str], Path]:
    """A key that puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], path


def _is_part(path: Path) -> bool:
    """Spark and Hadoop leave `_SUCCESS` and `.crc` files beside their parts."""
    return not path.name.startswith((".", "_"))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if all((path / name).is_dir() for name in CRAWL_FOLDERS):
        return [file for name in CRAWL_FOLDERS for file in _files_in(path / name)]
    entries = sorted(filter(_is_part, path.iterdir()), key=_natural)
    if folders := [each.name for each in entries if each.is_dir()]:
        raise InputError(
            f"{path} holds the folder {folders[0]}; name the folder of the parts, or use a pattern"
        )
    if not entries:
        raise InputError(f"{path} is a folder with no files in it")
    return entries


def _matches(pattern: str) -> list[Path]:
    if pattern == str(STANDARD_INPUT):
        return [STANDARD_INPUT]
    if os.path.exists(pattern):  # noqa: PTH110 (Path would take "" for the current folder)
        found = [Path(pattern)]
    else:
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (patterns may be absolute)
        found = sorted(filter(_is_part, map(Path, matches)), key=_natural)
    if not found:
        lack = "no file matches this pattern" if re.search(r"[*?[]", pattern) else "no such file"
        raise InputError(f"{pattern}: {lack}")
    return [file for path in found for file in _files_in(path)]


def _expanded(patterns: Sequence[str]) -> list[Path]:
    try:
        paths = [path for pattern in patterns for path in _matches(pattern)]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.args[1].lower()}") from None
    if not paths:
        raise InputError("no input is named; give a file, a folder, or - for standard input")
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice, which would repeat its rows; name it once")
        seen.add(path.resolve())
    return paths


def expand_inputs(comm: Comm, patterns: Sequence[str]) -> list[Path]:
    """Collective. The files behind names, patterns and folders, with parts in natural order."""
    return on_root(comm, lambda: _expanded(patterns))


def describe(names: Sequence[str]) -> str:
    """'a.tsv', or 'a.tsv and 2 more files'."""
    others = len(names) - 1
    return names[0] + (f" and {others:,} more file{'s' * (others > 1)}" if others else "")
