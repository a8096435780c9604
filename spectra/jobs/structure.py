"""The jobs behind `components` and `cores`: a label for each node."""

from typing import Any

import numpy as np

from spectra.compiled import Array, Indices
from spectra.graph.components import Components
from spectra.graph.cores import core_numbers
from spectra.graph.edges import Nodes
from spectra.graph.graph import Graph
from spectra.graph.lists import evened, in_lists
from spectra.graph.neighbours import neighbours_of
from spectra.graph.sharing import handed_back, on_fewest_ranks
from spectra.jobs.results import NodeResult
from spectra.jobs.task import Task
from spectra.jobs.walking import load_to_walk, shared_out
from spectra.options import Distribution, Reading
from spectra.options.structure import Connecting
from spectra.parallel.agree import Comm, largest, total
from spectra.parallel.stages import counted, note, progress, stage
from spectra.structure.sizes import census, numbered_by_size
from spectra.structure.strong import strong_components

Figures = dict[str, Any]


def is_one_way(graph: Graph) -> bool:
    """Whether links have a direction. If not, strong components are the weak ones."""
    return not graph.undirected and graph.nodes.row_count is None


def component_figures(kind: str, count: int, sizes: list[int]) -> Figures:
    return {
        f"{kind}_components": count,
        f"largest_{kind}": sizes[0] if sizes else 0,
        f"largest_{kind}_sizes": sizes,
    }


def core_figures(comm: Comm, numbers: Indices) -> Figures:
    """Collective."""
    highest = int(largest(comm, numbers.max(initial=0)))
    return {"max_core": highest, "max_core_size": total(comm, np.count_nonzero(numbers == highest))}


def _labelled(nodes: Nodes, column: str, labels: Array, figures: Figures) -> NodeResult:
    """From the ranks that walked the graph."""
    labels = handed_back(labels, nodes.owners).astype(np.int64, copy=False)
    return NodeResult(nodes, {column: labels}, nodes.owners.comm.bcast(figures))


def components(
    task: Task, options: Connecting, reading: Reading, distribution: Distribution
) -> NodeResult:
    """Collective."""
    nodes, graph = load_to_walk(task, reading, distribution)
    task.expect_rows(nodes.owners.total)
    kind, is_strong = "strong" if options.strong else "weak", options.strong and is_one_way(graph)
    if options.strong and not is_strong:
        note("this graph's links count both ways, so its strong components are its weak ones")
    with stage(task.comm, "setup"):
        # Weak components take so few rounds that gathering a small graph would not pay.
        graph = on_fewest_ranks(graph) if is_strong else graph
        lists = in_lists(graph)
    with stage(task.comm, "solve"):
        progress(f"{kind} components")
        groups = strong_components(lists) if is_strong else Components(lists)
        sizes = groups.sizes()
        labels = numbered_by_size(groups, sizes, graph.nodes.file_positions)
        figures = component_figures(kind, *census(graph.comm, sizes))
        result = _labelled(nodes, "component", labels, figures)
        lists.destroy()
    count, _, few = result.figures.values()
    note(f"{counted(count, f'{kind} component')}; the largest: {' '.join(f'{n:,}' for n in few)}")
    return shared_out(result)


def cores(task: Task, reading: Reading, distribution: Distribution) -> NodeResult:
    """Collective."""
    nodes, graph = load_to_walk(task, reading, distribution)
    task.expect_rows(nodes.owners.total)
    with stage(task.comm, "setup"):
        neighbours = neighbours_of(evened(on_fewest_ranks(graph)))
    with stage(task.comm, "solve"):
        numbers = core_numbers(neighbours)
        result = _labelled(nodes, "core", numbers, core_figures(neighbours.comm, numbers))
        neighbours.destroy()
    note(
        f"the highest core is {result.figures['max_core']:,}, with "
        f"{counted(result.figures['max_core_size'], 'node')} "
        "(links count both ways, once, without loops)"
    )
    return shared_out(result)
