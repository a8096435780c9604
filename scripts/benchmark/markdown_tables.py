"""Results as Markdown, ready for the docs."""

from collections.abc import Sequence


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table whose columns also line up as plain text."""
    widths = [max(3, *map(len, column)) for column in zip(heading, *rows, strict=True)]
    print(f"\n### {title}\n")
    for cells in (heading, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, cells, widths)), "|", flush=True)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f}"
