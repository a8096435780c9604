"""Reading the annotations from which flags and keywords are both made."""

from typing import Any, get_args

from spectra.options import Options


def is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Options)


def choices_of(annotation: Any) -> tuple[str, ...]:
    """The words of the `Literal`s in it."""
    if isinstance(annotation, str):
        return (annotation,)
    return tuple(choice for part in get_args(annotation) for choice in choices_of(part))
