"""The failures that users are told about in one message, each with its exit code."""


class SpectraError(Exception):
    """A fault of the machine, such as a full disk. Raised on all ranks together."""

    exit_code = 1


class InputError(SpectraError):
    """Bad input or usage. The message names the file, the line and the mend."""

    exit_code = 2


class NotConvergedError(SpectraError):
    """A solver could not prove the accuracy that was asked for. `figures` say how it went."""

    exit_code = 3

    def __init__(self, message: str, figures: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.figures = figures or {}


class StoppedError(SpectraError):
    """The run was asked to stop, and has saved a checkpoint to go on from."""

    exit_code = 75
