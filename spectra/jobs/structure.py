"""The jobs behind `components` and `cores`: a label for each node."""

import numpy as np

from spectra.compiled import Indices
from spectra.graph.components import Components
from spectra.graph.cores import core_numbers
from spectra.graph.graph import Graph
from spectra.graph.lists import evened, in_lists, neighbour_lists
from spectra.jobs.loading import load
from spectra.jobs.results import NodeResult
from spectra.jobs.task import Task
from spectra.options import Distribution, Reading
from spectra.options.structure import Connecting
from spectra.parallel.agree import Comm, largest, total
from spectra.parallel.stages import counted, note, progress, stage
from spectra.structure.sizes import census, numbered_by_size
from spectra.structure.strong import strong_components


def is_one_way(graph: Graph) -> bool:
    """Whether links have a direction. If not, strong components are the weak ones."""
    return not graph.undirected and graph.nodes.row_count is None


def component_figures(kind: str, count: int, sizes: list[int]) -> dict[str, object]:
    return {
        f"{kind}_components": count,
        f"largest_{kind}": sizes[0] if sizes else 0,
        f"largest_{kind}_sizes": sizes,
    }


def core_figures(comm: Comm, numbers: Indices) -> dict[str, int]:
    """Collective."""
    highest = int(largest(comm, numbers.max(initial=0)))
    return {"max_core": highest, "max_core_size": total(comm, np.count_nonzero(numbers == highest))}


def components(
    task: Task, options: Connecting, reading: Reading, distribution: Distribution
) -> NodeResult:
    """Collective."""
    graph = load(task, reading, distribution)
    task.expect_rows(graph.owners.total)
    kind, is_strong = "strong" if options.strong else "weak", options.strong and is_one_way(graph)
    if options.strong and not is_strong:
        note("this graph's links count both ways, so its strong components are its weak ones")
    with stage(task.comm, "setup"):
        lists = in_lists(graph)
    with stage(task.comm, "solve"):
        progress(f"{kind} components")
        groups = strong_components(lists) if is_strong else Components(lists)
        lists.destroy()
        sizes = groups.sizes()
        labels = numbered_by_size(groups, sizes, graph.nodes.file_positions)
        count, few = census(task.comm, sizes)
    note(f"{counted(count, f'{kind} component')}; the largest: {' '.join(f'{n:,}' for n in few)}")
    return NodeResult(graph.nodes, {"component": labels}, component_figures(kind, count, few))


def cores(task: Task, reading: Reading, distribution: Distribution) -> NodeResult:
    """Collective."""
    graph = load(task, reading, distribution)
    task.expect_rows(graph.owners.total)
    with stage(task.comm, "setup"):
        graph = evened(graph)
        neighbours = neighbour_lists(graph)
    with stage(task.comm, "solve"):
        numbers = core_numbers(neighbours)
        neighbours.destroy()
        figures = core_figures(task.comm, numbers)
    note(
        f"the highest core is {figures['max_core']:,}, with "
        f"{counted(figures['max_core_size'], 'node')} (links count both ways, once, without loops)"
    )
    return NodeResult(graph.nodes, {"core": numbers.astype(np.int64)}, figures)
