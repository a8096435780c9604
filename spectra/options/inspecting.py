"""Reading the annotations from which flags and keywords are both made."""

from typing import Any, get_args

from spectra.options import Options


def is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Options)


def one_of(annotation: Any) -> str:
    """A sentence for the help, if it has choices."""
    choices = choices_of(annotation)
    return f" One of: {', '.join(choices)}." * bool(choices)


def choices_of(annotation: Any) -> tuple[str, ...]:
    """The words of the `Literal`s in it."""
    if isinstance(annotation, str):
        return (annotation,)
    return tuple(choice for part in get_args(annotation) for choice in choices_of(part))
