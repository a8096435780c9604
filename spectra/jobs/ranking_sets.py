"""The PageRank job for teleport sets: one ranking after another, in one table."""

from collections.abc import Iterable

import numpy as np

from spectra.compiled import Doubles
from spectra.formats.results import Source
from spectra.formats.side.weights import read_node_sets
from spectra.formats.sizes import GraphSize
from spectra.formats.tables import Table
from spectra.graph.edges import Nodes
from spectra.graph.graph import Graph
from spectra.jobs.memory import RANK, demand, gigabytes
from spectra.jobs.results import best_first
from spectra.jobs.task import Task
from spectra.options import Ranking, Reading, require
from spectra.parallel.agree import total
from spectra.parallel.columns import Text, concatenate, take
from spectra.parallel.exchange import shift
from spectra.parallel.hosts import total_memory
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note, stage
from spectra.ranking.pagerank import Convergence
from spectra.ranking.sets import SetSolves


def _spare_bytes(graph: Graph, names: Text, rows: int) -> float:
    """The memory left by a single solve and by the table, which is held until it is written."""
    comm, nodes = graph.comm, graph.owners.total
    room = total_memory(comm)
    name_bytes = total(comm, graph.nodes.names.nbytes)
    table = rows * (names.nbytes / len(names) + name_bytes / nodes + 24)
    require(
        table < room,
        f"{counted(len(names), 'set')} make a table of {counted(rows, 'row')}, which takes "
        f"{gigabytes(table)} of the {gigabytes(room)} of memory; keep fewer with --top N",
    )
    size = GraphSize(nodes, graph.link_count(), graph.weights is not None, name_bytes)
    return 0.8 * room - table - demand("pagerank", size).usual - comm.size * RANK.usual


def _stacked(nodes: Nodes, names: Text, rankings: Iterable[Doubles], kept: int) -> Table:
    """The `kept` best of each ranking. A rank ends with an even share of all these rows."""
    comm, pieces = nodes.owners.comm, []
    shares = Ownership.even(comm, len(names) * kept)
    for index, scores in enumerate(rankings):
        with stage(comm, "write"):
            best = best_first(nodes, {"score": scores}, "score", kept)
            old = Ownership.of_counts(comm, len(best["score"]))
            new = shares.within(index * kept, kept)
            # Copies, since a slice would keep the whole ranking alive.
            pieces.append({key: concatenate([shift(rows, old, new)]) for key, rows in best.items()})
    with stage(comm, "write"):
        table = {"set": take(names, np.arange(shares.start, shares.stop) // kept)}
        for key in list(pieces[0]):
            table[key] = concatenate([piece.pop(key) for piece in pieces])
    return table


def rank_sets(
    task: Task,
    graph: Graph,
    source: Source,
    options: Ranking,
    reading: Reading,
    dangling: Doubles | None,
) -> tuple[Table, Convergence]:
    """Collective. It consumes the graph."""
    with stage(task.comm, "read"):
        sets = read_node_sets(graph.nodes, source, reading)
    task.figures["sets"] = count = len(sets.names)
    kept = min(graph.owners.total, options.top or graph.owners.total)
    task.expect_rows(count * kept)
    solves = SetSolves(graph, options, dangling, _spare_bytes(graph, sets.names, count * kept))
    table = _stacked(graph.nodes, sets.names, solves.scores(sets), kept)
    note(f"ranked for {counted(count, 'teleport set')}, {solves.in_blocks:,} of them in blocks")
    return table, solves.report
