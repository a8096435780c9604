"""What all pictures share: colours, axes, legends, and the showing of users' text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

# Okabe and Ito's colours for colour-blind readers, with a wine red for the yellow, too pale here.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255")
BLUE, RED = COLORS[:2]
INK, GREY, PALE = "#222222", "#777777", "#c8c8c8"
DASHES = ("solid", "dashed", "dotted", "dashdot")
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


def printable(text: str, most: int = 40) -> str:
    """On one line, fit for XML, and shortened in the middle, as URLs differ at their ends."""
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def new_figure(width: float, height: float) -> Figure:
    """In inches. It belongs to no window, so pyplot's state is left alone."""
    layout = ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.08)
    return FigureCanvasAgg(Figure((width, height), layout=layout, facecolor="white")).figure


def panels(rows: int, columns: int, width: float, height: float, **grid: Any) -> tuple[Figure, Any]:
    """A figure of this size, and its axes as an array of two dimensions."""
    figure = new_figure(width, height)
    table = figure.subplots(rows, columns, squeeze=False, **grid)
    for axes in table.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(GREY)
        axes.tick_params(which="both", color=GREY, labelsize="small")
        axes.grid(color="#ececec", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.locator_params(nbins=6)
    return figure, table


def entitle(axes: Axes, title: str) -> None:
    axes.set_title(printable(title, 120), loc="left", size="medium", **AS_TYPED)


def count_along(axis: Axis, ticks: int = 5) -> None:
    """Whole numbers: as 20k and 2.5M if the axis is that long, and otherwise in full."""
    short = EngFormatter(sep="")

    def written(value: float, _: object) -> str:
        low, high = sorted(axis.get_view_interval())
        return short(value) if high - low >= max(1e4, high / 100) else f"{value:,.0f}"

    axis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(written))


def name_along(
    axis: Axis, names: Sequence[str], first: float = 0, most: int = 40, **style: Any
) -> None:
    places = [first + k for k in range(len(names))]
    axis.set_ticks(places, [printable(name, most) for name in names], **AS_TYPED, **style)


def legend(owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], **style: Any) -> None:
    # Labels are set afterwards, or matplotlib would drop those that start with an underscore.
    handles = [handle for handle, _ in entries]
    box = owner.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **style)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=printable(label, 60), **AS_TYPED)
    box.get_title().set(**AS_TYPED)
