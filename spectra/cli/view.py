"""The short, readable view of a table that a terminal gets."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from spectra.formats.tables import Table
from spectra.parallel.columns import is_text

SHOWN_ROWS = 20


def _cell(value: object) -> Text:
    """Names are neither markup nor terminal codes."""
    if isinstance(value, float):
        return Text(f"{value:.6g}")
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)))


def show_table(table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False)
    heads = []
    for name, column in table.items():
        head = column[:SHOWN_ROWS]
        heads.append(head.to_pylist() if is_text(column) else head.tolist())
        grid.add_column(name, justify="left" if is_text(column) else "right", overflow="fold")
    for row in zip(*heads, strict=True):
        grid.add_row(*map(_cell, row))
    console = Console()
    console.print(grid)
    if (hidden := len(column) - SHOWN_ROWS) > 0:
        console.print(Text(f"... and {hidden:,} more; -o FILE saves them all", "dim"))
