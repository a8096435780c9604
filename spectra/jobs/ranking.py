"""The PageRank job: a graph and side files in, scores out."""

from dataclasses import asdict

import numpy as np

from spectra.formats.node_values import read_node_values
from spectra.jobs.loading import load
from spectra.jobs.results import NodeResult
from spectra.jobs.task import Task
from spectra.options import Distribution, Ranking, Reading
from spectra.options.checkpointing import Checkpointing
from spectra.parallel.stages import counted, note, stage
from spectra.ranking.pagerank import solve_pagerank

_KEPT_ON_RESUMING = ("damping", "tol", "solver", "preconditioner", "iterations")


def pagerank(
    task: Task,
    options: Ranking,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> NodeResult:
    """Collective."""
    graph = load(task, reading, distribution, reverse=options.reverse)
    task.expect_rows(min(graph.owners.total, options.top or graph.owners.total))
    nodes, teleport, dangling, start = graph.nodes, None, None, None
    with stage(graph.comm, "read"):
        if options.teleport:
            teleport = read_node_values(nodes, options.teleport, reading, unknown="refuse")
        if options.dangling_file:
            dangling = read_node_values(nodes, options.dangling_file, reading, unknown="refuse")
        elif options.dangling == "uniform" and options.teleport:
            dangling = np.ones(nodes.owners.count)
        if options.start:
            start = read_node_values(nodes, options.start, reading, unknown="skip")
    checkpoint = None
    if checkpointing.checkpoint:
        from spectra.formats.checkpoint import Checkpoint  # it has a kernel to load

        settings = {name: getattr(options, name) for name in _KEPT_ON_RESUMING}
        settings |= {"teleport": teleport, "dangling": dangling, "start": start}
        with stage(graph.comm, "setup"):
            checkpoint = Checkpoint(graph, checkpointing, settings)
    scores, report = solve_pagerank(graph, options, teleport, dangling, start, checkpoint)
    note(
        f"{report.solver}{f' ({report.method})' * bool(report.method)}: "
        f"{counted(report.iterations, 'iteration')}, 1-norm error at most {report.error_bound:.2e}"
    )
    figures = asdict(report) | {"damping": options.damping, "tol": options.tol}
    return NodeResult(nodes, {"score": scores}, figures, ranked_by="score", top=options.top)
