"""The error of some solves, by step and by time."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from spectra.report.pictures import canvas
from spectra.report.pictures.canvas import COLORS, DASHES, GREY
from spectra.report.runs import Trace

_LOGARITHMIC_FROM = 25  # times the shortest run: from there, a linear axis would hide it
_HIGHEST = 1e3  # a diverging method may leave the picture


def _styles(traces: list[Trace]) -> dict[str, tuple[str, str]]:
    """A colour for each family, and a dash for each of its members."""
    families: dict[str, dict[str, None]] = {}
    for trace in traces:
        families.setdefault(trace.family, {})[trace.label] = None
    return {
        label: (COLORS[k % len(COLORS)], DASHES[(member + k // len(COLORS)) % len(DASHES)])
        for k, labels in enumerate(families.values())
        for member, label in enumerate(labels)
    }


def draw(rows: dict[str, list[Trace]]) -> Figure:
    styles = _styles([trace for traces in rows.values() for trace in traces])
    height = max(3 * len(rows) + 0.8, 0.2 * len(styles) + 0.6)
    figure, table = canvas.panels(len(rows), 2, 11, height, sharey="row")
    lines: dict[str, Artist] = {}
    bounds: dict[str, Artist] = {}
    for pair, (title, traces) in zip(table, rows.items(), strict=True):
        errors = [np.where((t.errors > 0) & (t.errors < np.inf), t.errors, np.nan) for t in traces]
        tols = {trace.tol for trace in traces if trace.tol}
        for axes, name in zip(pair, ("steps", "seconds"), strict=True):
            axes.set(xlabel=name, yscale="log")
            known = np.concatenate([*errors, list(tols)])
            low = np.fmin.reduce(known, initial=1)
            axes.set_ylim(low / 4, 4 * min(np.fmax.reduce(known, initial=10 * low), _HIGHEST))
            for trace, y in zip(traces, errors, strict=True):
                color, dash = styles[trace.label]
                (lines[trace.label],) = axes.plot(
                    getattr(trace, name),
                    y,
                    color=color,
                    ls=dash,
                    marker="o",
                    markevery=[-1],
                    ms=4,
                    lw=1.3,
                )
            for tol in tols:
                bounds["the bound asked for"] = axes.axhline(tol, color=GREY, lw=0.8, zorder=1)
            ends = [getattr(trace, name)[-1] for trace in traces]
            if max(ends) > _LOGARITHMIC_FROM * min(ends) > 0:
                axes.set_xscale("log", nonpositive="mask")
            else:
                axes.set_xlim(left=0)
        pair[0].set_ylabel("estimated 1-norm error")
        canvas.entitle(pair[0], title)
    entries = [(line, label) for label, line in (lines | bounds).items()]
    canvas.legend(figure, entries, loc="outside right upper", handlelength=3)
    return figure
