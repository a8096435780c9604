"""The cluster tree, with each leaf's size and telling names."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from spectra.clustering.tree import Tree, leaves
from spectra.formats.tables import Table
from spectra.parallel.stages import counted
from spectra.report.pictures import canvas
from spectra.report.pictures.canvas import AS_TYPED, COLORS, GREY, INK, PALE
from spectra.report.summaries import Branches

_DEEPEST_ANNOTATED = 12
_LINE = 0.24  # inches for each leaf


def _branches(axes: Axes, splits: Tree) -> None:
    heights = {path: float(k) for k, path in enumerate(leaves(splits))}
    depth = max(map(len, heights))
    tails = [[(len(path), y), (depth + 0.3, y)] for path, y in heights.items()]
    forks = []
    for path in sorted(splits, reverse=True):
        level, upper, lower = len(path), heights[path + "L"], heights[path + "R"]
        heights[path] = (upper + lower) / 2
        forks.append([(level + 1, upper), (level, upper), (level, lower), (level + 1, lower)])
        if depth <= _DEEPEST_ANNOTATED:
            value = f" {splits[path].normalized_cut:.2g}"
            axes.text(level, heights[path], value, va="center", size="x-small", color=GREY)
    axes.add_collection(LineCollection(tails, colors=PALE, linewidths=0.8, linestyles="dotted"))
    axes.add_collection(LineCollection(forks, colors=INK, linewidths=1))
    told = " (at each split, its normalized cut)" * (0 < depth <= _DEEPEST_ANNOTATED)
    axes.set(xlim=(-0.3, depth + 0.3), xlabel=f"depth{told}", yticks=[])
    canvas.count_along(axes.xaxis, _DEEPEST_ANNOTATED)


def _sizes(axes: Axes, table: Table, sides: list[str]) -> None:
    left, entries = np.zeros(len(table["cluster"])), list[tuple[Artist, str]]()
    for side, color in zip(sides, COLORS, strict=False):
        bars = axes.barh(table["cluster"], table[side], 0.7, left, color=color)
        entries.append((bars[0], side))
        left += table[side]
    axes.bar_label(bars, [f"{each:,.0f}" for each in left], padding=2, size="x-small", color=GREY)
    axes.set(xlabel="nodes", ylabel="cluster", xlim=(0, 1.35 * left.max()), yticks=table["cluster"])
    axes.tick_params(axis="y", length=0)
    canvas.count_along(axes.xaxis, 3)
    if len(sides) > 1:
        style = {"ncols": 2, "borderpad": 0, "handlelength": 1, "columnspacing": 1}
        canvas.legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), **style)


def _names(axes: Axes, table: Table, side: str, width: int) -> None:
    for y, names in enumerate(table[f"top_{side}"].to_pylist()):
        first, *others = names.split("; ")
        line = canvas.printable(first, width)
        for name in others:
            line += f"; {canvas.printable(name, width)}" * (len(line) + len(name) + 2 <= width)
        text = axes.text(0, y, line, va="center", size="small", clip_on=True, **AS_TYPED)
        text.set_in_layout(False)
    axes.set_xlim(0, 1)
    axes.set_axis_off()
    canvas.entitle(axes, f"telling {side}")


def draw(branches: Branches) -> Figure:
    table, count = branches.leaves, len(branches.splits) + 1
    sides = [side for side in ("rows", "columns", "nodes") if side in table]
    longest = [max(map(len, table[f"top_{side}"].to_pylist())) for side in sides]
    letters = [min(max(each, 16), 96 // len(sides)) for each in longest]
    widths = [4, 2, *(0.078 * each for each in letters)]
    figure, ((tree, sizes, *names),) = canvas.panels(
        1, len(widths), sum(widths) + 1, _LINE * count + 1.2, width_ratios=widths
    )
    _branches(tree, branches.splits)
    _sizes(sizes, table, sides)
    for axes, side, width in zip(names, sides, letters, strict=True):
        _names(axes, table, side, width)
    for axes in figure.axes:
        axes.set_ylim(count - 0.4, -0.6)
        axes.grid(False)
        axes.spines["left"].set_visible(False)
    merged = f", merged from {branches.stored_count:,}" * (branches.stored_count > count)
    canvas.entitle(tree, counted(count, "cluster") + merged)
    return figure
