"""The options of `components` and `stats`."""

from dataclasses import dataclass

from spectra.options.base import Options, option


@dataclass(frozen=True)
class Connecting(Options):
    panel = "Components"

    strong: bool = option(False, "Join only nodes that reach each other along the links.")


@dataclass(frozen=True)
class Surveying(Options):
    panel = "Statistics"

    searches: int | None = option(
        None,
        "The most searches for the diameter; by default 16, or more on a small graph.",
        "N",
        least=1,
    )
