"""Drawing. Each kind of picture has a module whose `draw` turns reduced data into a figure."""

from importlib import import_module
from typing import Any

from matplotlib.figure import Figure

from spectra.options.plotting import Kind, Plotting
from spectra.visuals.pictures.canvas import AS_TYPED, printable


def _blend_small_bins(figure: Figure) -> None:
    """Where an image has more bins than dots, picking the nearest would lose links."""
    for axes in figure.axes:
        for image in axes.images:
            if max(image.get_size()) > min(axes.bbox.size):
                image.set(interpolation="hanning", interpolation_stage="rgba")


def drawn(kind: Kind, data: Any, options: Plotting) -> Figure:
    figure: Figure = import_module(f"{__name__}.{kind}").draw(data)
    figure.set_dpi(options.dpi)
    _blend_small_bins(figure)
    if options.title:
        figure.suptitle(printable(options.title, 200), size="x-large", **AS_TYPED)
    return figure
