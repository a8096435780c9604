"""The PageRank job: side files in, a sorted table out."""

from dataclasses import asdict

import numpy as np

from spectra.compiled import Doubles
from spectra.formats.node_values import read_node_values
from spectra.formats.tables import Table
from spectra.graph.edges import Nodes
from spectra.graph.graph import Graph
from spectra.jobs.results import Result, name_columns
from spectra.options import Ranking, Reading
from spectra.options.checkpointing import Checkpointing
from spectra.parallel.columns import take
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import counted, note, stage
from spectra.ranking.pagerank import solve_pagerank

_KEPT_ON_RESUMING = ("damping", "tol", "solver", "preconditioner", "iterations")


def best_first(nodes: Nodes, scores: Doubles, top: int | None = None) -> Table:
    """Collective. Equal scores go by name: integers by value, text by code point."""
    table = name_columns(nodes) | {"score": scores}
    if top is not None and top < len(scores):
        contenders = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
        table = {name: take(column, contenders) for name, column in table.items()}
    sides = [table["side"]] if "side" in table else []
    sorting = Sorting(nodes.owners.comm, [-table["score"], table["node"], *sides])
    kept = None if top is None else max(0, top - sorting.owners.start)
    return {name: sorting.apply(column)[:kept] for name, column in table.items()}


def rank(
    graph: Graph, options: Ranking, reading: Reading, checkpointing: Checkpointing | None = None
) -> Result:
    """Collective. Consumes the graph. `reading` is for the side files."""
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
    if checkpointing and checkpointing.checkpoint:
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
    with stage(graph.comm, "write"):
        table = best_first(nodes, scores, options.top)
    return Result(table, asdict(report) | {"damping": options.damping, "tol": options.tol})
