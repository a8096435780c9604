"""The options of the report page."""

from dataclasses import dataclass

from spectra.options.base import Options, option, require

_MOST_ROWS = 1_000_000  # a browser takes seconds to open and sort that many


@dataclass(frozen=True)
class Reporting(Options):
    title = "Page"

    heading: str | None = option(None, "The page's title.", "TEXT", "--title")
    top: int = option(20_000, "Hold at most N rows or names of each result.", "N")

    def __post_init__(self) -> None:
        require(1 <= self.top <= _MOST_ROWS, f"--top {self.top}: must be from 1 to {_MOST_ROWS:,}")
