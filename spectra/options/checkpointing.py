"""Saving a long run's progress."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spectra.options.base import Options, option, require

_INTERVAL_SECONDS = 600.0


@dataclass(frozen=True)
class Checkpointing(Options):
    panel = "Long runs"

    checkpoint: Path | None = option(
        None,
        "Save progress here, at intervals and on SIGUSR1 or SIGTERM; the same command resumes.",
        "FILE",
    )
    checkpoint_interval: float = option(
        _INTERVAL_SECONDS, "Time between checkpoints.", "SECONDS", least=0
    )

    def check(self) -> None:
        require(
            self.checkpoint is not None or self.checkpoint_interval == _INTERVAL_SECONDS,
            "--checkpoint-interval needs --checkpoint FILE",
        )
        require(self.checkpoint != Path("-"), "--checkpoint -: name a file")

    def files(self) -> list[Path]:
        return []  # a checkpoint is an output


def checkpoint_in(arguments: Iterable[object]) -> Path | None:
    """The file that a job's arguments name, if they do."""
    return next((each.checkpoint for each in arguments if isinstance(each, Checkpointing)), None)
