"""Writing a graph: stored for spectra itself, or exported for other programs."""

from collections.abc import Sequence
from pathlib import Path

from spectra.distribute.partition import for_storing, require_library
from spectra.formats.export import export_graph, export_paths
from spectra.formats.store import write_graph
from spectra.graph.graph import Graph
from spectra.jobs.loading import load
from spectra.jobs.task import Task
from spectra.options import Distribution, Reading, require
from spectra.parallel.stages import stage


def planned_files(outputs: Sequence[Path], parts: int | None) -> list[Path]:
    """Every file that `save_graph` may write. Refuses names that it could not."""
    return list(dict.fromkeys(each for path in outputs for each in export_paths(path, parts)))


def save_graph(
    graph: Graph, outputs: Sequence[Path], distribution: Distribution, parts: int | None = None
) -> None:
    """Collective. Consumes the graph."""
    for path in outputs:
        is_store = path.suffix.lower() == ".h5"
        with stage(graph.comm, "setup"):
            saved = graph if path is outputs[-1] else graph.duplicate()
            saved = for_storing(saved, distribution, is_store)
        with stage(graph.comm, "write"):
            if is_store:
                write_graph(saved, path, distribution)
            else:
                export_graph(saved, path, parts)


def store(
    task: Task, outputs: Sequence[Path], reading: Reading, distribution: Distribution
) -> None:
    """Collective. The job behind `import`."""
    require_library(distribution)
    for path in outputs:
        require(path.suffix.lower() == ".h5", f"-o {path}: a stored graph's name ends in .h5")
    save_graph(load(task, reading, Distribution()), outputs, distribution)


def export(task: Task, outputs: Sequence[Path], reading: Reading, parts: int | None) -> None:
    """Collective."""
    distribution = Distribution(order="file")
    save_graph(load(task, reading, distribution), outputs, distribution, parts)
