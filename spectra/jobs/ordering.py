"""The job behind `order`: a permutation of the nodes, and what it does to the bandwidth."""

from dataclasses import replace

import numpy as np

import spectra.distribute.structural  # noqa: F401  # its kernels load with the job, not in it
from spectra.distribute.orders import by_falling_degree, positions
from spectra.graph.lists import in_lists
from spectra.jobs.loading import load
from spectra.jobs.results import NodeResult
from spectra.jobs.task import Task
from spectra.options import Distribution, Reading
from spectra.parallel.stages import note, stage
from spectra.structure.bandwidth import spans


def order(task: Task, reading: Reading, distribution: Distribution) -> NodeResult:
    """Collective. `distribution.order` is the order to find; `auto` stands for `rcm`."""
    name = "rcm" if distribution.order == "auto" else distribution.order
    graph = load(task, reading, replace(distribution, order="auto"))
    task.expect_rows(graph.owners.total)
    with stage(task.comm, "solve"):
        places = by_falling_degree(graph) if name == "degree" else positions(graph, name)
        lists, rows = in_lists(graph), graph.nodes.row_count
        before, after = spans(lists, graph.nodes.in_file(), rows), spans(lists, places, rows)
        lists.destroy()
    note(
        f"{name} order: bandwidth {before.bandwidth:,} before, {after.bandwidth:,} after; "
        f"mean distance from the diagonal {before.mean:,.1f} before, {after.mean:,.1f} after"
    )
    figures = {
        "order": name,
        "bandwidth_before": before.bandwidth,
        "bandwidth_after": after.bandwidth,
        "mean_span_before": before.mean,
        "mean_span_after": after.mean,
    }
    return NodeResult(graph.nodes, {"order": places.astype(np.int64)}, figures)
