"""The job behind `plot`: all ranks reduce the data, and rank 0 draws it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, get_args

from spectra.jobs.plotting.inputs import Request, identified
from spectra.jobs.task import Task
from spectra.options import Distribution, Reading, Stopping, require
from spectra.options.plotting import Kind, Plotting
from spectra.parallel.stages import stage
from spectra.visuals.picture import Picture

# The module whose function of that name reduces each kind's data. Each has kernels to load.
_HOMES = {
    **dict.fromkeys(["fiedler", "tree"], "trees"),
    **dict.fromkeys(["matrix", "degrees"], "graphs"),
    **dict.fromkeys(["convergence", "load", "scaling"], "runs"),
    "embedding": "points",
}
_KINDS_OF_FLAG = {
    "--by-side": ["fiedler"],
    "--zoom": ["fiedler", "matrix"],
    "--levels": ["matrix"],
    "--pixels": ["matrix"],
    "--parts": ["load"],
    "--axes": ["embedding"],
    "--points": ["embedding"],
}


def _check_options(request: Request) -> None:
    """An option is applied or refused, never ignored."""
    kind = request.kind
    for flag in request.options.given():
        kinds = _KINDS_OF_FLAG.get(flag, [kind])
        require(kind in kinds, f"{flag} is for `plot {'` and `plot '.join(kinds)}`; drop it")
    for flag in request.stopping.given():
        is_cut = kind != "fiedler" and bool(request.holding("tree"))
        require(is_cut, f"{flag} cuts back a stored tree, and this picture shows none; drop it")
    if kind == "embedding" or not request.holding("graph"):
        for flag in request.reading.given() + request.distribution.given():
            is_for_labels = kind == "embedding" and flag == "--encoding"
            require(is_for_labels, f"{flag} is for reading a graph, and none is read; drop it")


def plot(
    task: Task,
    kind: Kind,
    options: Plotting,
    stopping: Stopping,
    reading: Reading,
    distribution: Distribution,
) -> Picture:
    """Collective."""
    require(kind in get_args(Kind), f"{kind!r} is no picture; choose from {get_args(Kind)}")
    files = [identified(task, path, reading) for path in task.paths]
    request = Request(task, kind, files, options, stopping, reading, distribution)
    request.check_files()
    _check_options(request)
    reduce: Callable[[Request], Any] = getattr(import_module(f"{__name__}.{_HOMES[kind]}"), kind)
    data, figure = reduce(request), None
    task.figures["kind"] = kind
    with stage(task.comm, "write"):
        if task.comm.rank == 0:
            from spectra.visuals.pictures import drawn  # matplotlib is slow to import

            figure = drawn(kind, data, options)
    return Picture(task.comm, figure, data)
