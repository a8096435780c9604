"""The job behind `compare`: two rankings, joined on names."""

from typing import Any, NamedTuple

import numpy as np

from spectra.compiled import Doubles, Flags
from spectra.formats.side.scores import Scores, read_scores
from spectra.formats.tables import Table
from spectra.graph.edges import Nodes
from spectra.graph.name_table import NameTable, ranks_for
from spectra.graph.numbering import of_one_type
from spectra.jobs.results import Result, best_first, side_column
from spectra.jobs.task import Task
from spectra.options import require
from spectra.options.comparing import Comparison
from spectra.parallel.agree import Comm, total, totals
from spectra.parallel.columns import Column, as_text, is_text, take
from spectra.parallel.exchange import Route
from spectra.parallel.ownership import Ownership, check_index_width
from spectra.parallel.stages import counted, note, progress, stage
from spectra.ranking.agreement import kendall, spearman, standing

_HEADS = 10, 100, 1000


class _Joined(NamedTuple):
    """Some of the nodes of either ranking. Pairs hold NaN where a ranking lacks the node."""

    names: Column
    is_column: Flags
    ranks: list[Doubles]
    scores: list[Doubles]
    repeated: int  # how many names were left out, over all ranks


def _joined(comm: Comm, a: Scores, b: Scores) -> _Joined:
    names = [of_one_type(comm, each.names) for each in (a, b)]
    if any(map(is_text, names)):
        names = list(map(as_text, names))
    table, arrivals = NameTable(is_text(names[0])), []
    for ranking, column in zip((a, b), names, strict=True):
        route = Route(comm, ranks_for(column, comm.size))
        slots = 2 * table.codes(route.send(column))[0].astype(np.int64)
        if ranking.is_column is not None:
            slots += route.send(ranking.is_column)
        places = standing(comm, -ranking.values).less + 1
        arrivals.append((slots, route.send(places), route.send(ranking.values)))
    counts = np.maximum(*(np.bincount(each[0], minlength=2 * table.count) for each in arrivals))
    kept = np.flatnonzero(counts == 1)

    def by_node(slots: Column, values: Column) -> Doubles:
        spread = np.full(len(counts), np.nan)
        spread[slots] = values
        return spread[kept]

    ranks, scores = ([by_node(each[0], each[k]) for each in arrivals] for k in (1, 2))
    repeated = total(comm, (counts > 1).sum())
    return _Joined(take(table.names(), kept // 2), kept % 2 == 1, ranks, scores, repeated)


def _agreement(comm: Comm, joined: _Joined) -> dict[str, Any]:
    in_a, in_b = (~np.isnan(ranks) for ranks in joined.ranks)
    shared = in_a & in_b
    groups = {"shared": shared, "only_in_a": ~in_b, "only_in_b": ~in_a}
    figures: dict[str, Any] = {name: total(comm, group.sum()) for name, group in groups.items()}
    a, b = (standing(comm, ranks[shared]) for ranks in joined.ranks)
    figures |= {"spearman": spearman(comm, a, b), "kendall": kendall(comm, a, b), "overlap": {}}
    for head in _HEADS:
        best_a, best_b = (ranks <= head for ranks in joined.ranks)
        both, *sizes = totals(comm, (best_a & best_b).sum(), best_a.sum(), best_b.sum())
        if head < figures["shared"] and max(sizes):
            figures["overlap"][str(head)] = both / max(sizes)
    return figures


def _summarize(a: Scores, b: Scores, figures: dict[str, Any]) -> None:
    note(
        f"{counted(figures['shared'], 'node')} in both, {figures['only_in_a']:,} only in "
        f"{a.source}, {figures['only_in_b']:,} only in {b.source}"
    )
    if figures["spearman"] is None:
        note("no rank correlation: in one of the two, all shared nodes tie")
    else:
        note(f"Spearman's rho {figures['spearman']:.6f}, Kendall's tau {figures['kendall']:.6f}")
    if figures["overlap"]:
        shares = (f"{share:.1%} of the top {head}" for head, share in figures["overlap"].items())
        note("they share " + ", ".join(shares))


def _movers(comm: Comm, joined: _Joined, has_sides: bool, options: Comparison) -> Table:
    """The greatest change first. Nodes of one ranking only come last, the best first."""
    (rank_a, rank_b), (score_a, score_b) = joined.ranks, joined.scores
    change = rank_a - rank_b if options.by == "rank" else score_b - score_a
    values = {"rank_a": rank_a, "rank_b": rank_b, "change": change}
    values |= {"score_a": score_a, "score_b": score_b}
    sides = {"side": side_column(joined.is_column)} if has_sides else {}
    key = np.where(np.isnan(change), -np.fmin(rank_a, rank_b), np.abs(change))
    nodes = Nodes(Ownership.of_counts(comm, len(key)), joined.names)
    table = best_first(nodes, sides | values | {"key": key}, "key", options.top)
    return {name: table[name] for name in (*sides, "node", *values)}


def compare(task: Task, options: Comparison) -> Result:
    """Collective. The task's paths are the two rankings."""
    comm, paths = task.comm, task.paths
    require(len(paths) == 2, f"that names {counted(len(paths), 'file')}; give two rankings")
    columns = options.column, options.column_b or options.column
    with stage(comm, "read"):
        a, b = (
            read_scores(comm, task.side_input(path), column, options.encoding)
            for path, column in zip(paths, columns, strict=True)
        )
    require(
        (a.is_column is None) == (b.is_column is None),
        f"only one of {a.source} and {b.source} has a column `side`; give two of the same kind",
    )
    check_index_width(max(total(comm, len(each.values)) for each in (a, b)))
    with stage(comm, "solve"):
        progress("joining on names")
        joined = _joined(comm, a, b)
        rows = total(comm, len(joined.names))
        task.expect_rows(min(rows, options.top or rows))
        progress("correlating")
        figures = _agreement(comm, joined) | {"nodes": rows, "repeated": joined.repeated}
    if joined.repeated:
        note(f"left out {counted(joined.repeated, 'name')} that a ranking has more than once")
    require(figures["shared"] > 0, f"{a.source} and {b.source} have no node in common")
    _summarize(a, b, figures)
    with stage(comm, "write"):
        return Result(_movers(comm, joined, a.is_column is not None, options), figures)
