"""The section for PageRank scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectra.compiled import Doubles
from spectra.formats.tables import Table
from spectra.parallel.agree import Comm, anywhere, largest, reduced, smallest, total, totals
from spectra.parallel.columns import is_text
from spectra.parallel.ownership import Ownership
from spectra.visuals.page.excerpts import Section, foremost, plain_columns, plain_numbers
from spectra.visuals.page.hosts import host_totals

_CURVE_POINTS = 160
_SLACK = 1e-6  # in a sum of scores that a spreadsheet has rounded


def is_ranking(comm: Comm, table: Table, about: Mapping[str, Any]) -> bool:
    """Collective. Where a file does not say what made it, its scores must be probabilities."""
    if set(table) - {"side"} != {"node", "score"} or about.get("command", "pagerank") != "pagerank":
        return False
    scores = table["score"]
    if is_text(scores) or anywhere(comm, (scores < 0).any()):
        return False
    return 0 < totals(comm, scores.sum())[0] <= 1 + _SLACK


def _curve(comm: Comm, scores: Doubles) -> dict[str, Any]:
    """Collective. How many nodes reach each of some scores, which takes no sort."""
    positive = scores[scores > 0]
    highest = largest(comm, positive.max(initial=0))
    lowest = smallest(comm, positive.min(initial=highest))
    marks = np.geomspace(lowest, highest, _CURVE_POINTS).clip(lowest, highest)
    counts = np.bincount(np.searchsorted(marks, positive, "right") - 1, minlength=len(marks))
    ranks, firsts = np.unique(reduced(comm, counts)[::-1].cumsum(), return_index=True)
    return {"rank": ranks.tolist(), "score": plain_numbers(marks[::-1][firsts])}


def _proven_places(best: Doubles, bound: float, is_whole: bool) -> int:
    """Two nodes can change places only if their scores lie within the 1-norm bound."""
    is_close = np.append(best[:-1] - best[1:] <= bound, not is_whole)
    return int(is_close.argmax()) if is_close.any() else len(best)


def ranking_section(comm: Comm, table: Table, about: Mapping[str, Any], top: int) -> Section:
    """Collective."""
    scores, left_out = table["score"].astype(float, copy=False), []
    owners, (mass,) = Ownership.of_counts(comm, len(scores)), totals(comm, scores.sum())
    best = foremost(comm, table | {"key": -scores, "row": owners.ids()}, ("key", "row"), top)
    shown, is_whole = len(best["row"]), about.get("nodes", 0) <= owners.total and mass > 1 - _SLACK
    if shown < owners.total:
        left_out.append(
            f"The list holds the best {shown:,} of {owners.total:,} nodes, and sorts and searches "
            "only those; a higher --top keeps more."
        )
    is_pagerank = is_whole or "command" in about  # a few cosines, too, may sum to less than 1
    if not is_pagerank:
        left_out.append(
            f"The scores sum to {mass:.3g}, so the file may hold only the best of the nodes; "
            "totals and curves are of those."
        )
    elif not is_whole:
        left_out.append(
            f"The file holds only {owners.total:,} of the nodes, with {mass:.1%} of the score; "
            "totals and curves are of those."
        )
    bound, is_all_shown = about.get("error_bound"), is_whole and shown == owners.total
    return {
        "kind": "ranking",
        "pagerank": is_pagerank,
        "rows": owners.total,
        "zeros": total(comm, (scores == 0).sum()),
        "columns": plain_columns({name: best[name] for name in table}, left_out),
        "proven": None if bound is None else _proven_places(best["score"], bound, is_all_shown),
        "curve": _curve(comm, scores),
        "hosts": host_totals(comm, table["node"], scores, top, left_out),
        "left_out": left_out,
    }
