"""One message for whatever goes wrong in reading a binary file."""

from collections.abc import Iterator
from contextlib import contextmanager

from spectra.errors import InputError
from spectra.formats.text.files import TextFile


@contextmanager
def reading_binary(file: TextFile, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """For formats that are read in place, by libraries that fail in their own ways."""
    if file.is_pipe or file.is_named_like_archive:
        raise InputError(f"{file.name}: {kind} cannot be read from a pipe or an archive; unpack it")
    failures += (OSError,)
    try:
        yield
    except failures as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot read {file.name} as {kind} ({reason}); "
            "copy or save it again, or check --format"
        ) from None
