"""Links as any reader collects them, and their way from names to numbered edges."""

from collections.abc import Sequence

import numpy as np

from spectra.compiled import Flags
from spectra.errors import InputError
from spectra.formats.node_lists import NodeList
from spectra.formats.tabular.batches import Batch, Ledger, cell, shown
from spectra.graph.edges import EdgeBlock, Edges, Nodes
from spectra.graph.mentions import Mentions, Spool
from spectra.graph.name_table import integers_in
from spectra.graph.numbering import integer_span, look_up, number, two_sides
from spectra.parallel.agree import Comm, anywhere
from spectra.parallel.columns import Column, is_text

_UNDECLARED = 2**32 - 1


class Links:
    """One rank's links, in file order. A bipartite graph has two name spaces and others one."""

    def __init__(self, ledger: Ledger, two_sided: bool, weighted: bool) -> None:
        self.ledger = ledger
        self.sides = [Mentions(1), Mentions(1)] if two_sided else [Mentions(2)]
        self.weights = Spool(np.float64) if weighted else None
        self.count = 0
        self.symmetric = False
        self.spans: Sequence[range] = ()  # each side's ids, if the format declares them
        self.has_undeclared = False

    def add(self, batch: Batch) -> None:
        """Append rows whose columns start with the sources, the targets and any weights."""
        self.ledger.keep(batch)
        self.count += len(batch)
        if len(self.sides) == 1:
            self.sides[0].add(*batch.columns[:2])
        else:
            for side, names in zip(self.sides, batch.columns, strict=False):
                side.add(names)
        if self.weights is not None:
            self.weights.extend(batch.columns[2])


def _base(comm: Comm, side: Mentions, labels: NodeList) -> int:
    """Collective. Whether the first label belongs to id 0 or to id 1."""
    count = labels.keys.owners.total
    extremes = [side.lowest, side.highest] if side.count else []
    ids = np.array(extremes) if side.are_codes else side.names()
    if is_text(ids):
        ids, exact = integers_in(ids)
        ids = ids[exact]
    if anywhere(comm, (ids == 0).any()):
        return 0
    if anywhere(comm, (ids >= count).any()):
        return 1
    raise InputError(
        f"{labels.name} has {count:,} lines and no link has id 0 or {count:,}, so the first line "
        "could be id 0 or id 1; pass --first-id 0 or --first-id 1"
    )


def _declared(comm: Comm, links: Links, k: int, listed: NodeList | None) -> NodeList | None:
    """Collective. What the format and the user's list together declare of side k."""
    if not links.spans:
        if listed is None or not listed.by_line:
            return listed
        return listed.counted_from(_base(comm, links.sides[k], listed))
    span, name = links.spans[k], links.ledger.names[0]
    if listed is None:
        return NodeList.of_span(comm, name, span)
    listed = listed.counted_from(span.start) if listed.by_line else listed
    if listed.span != span:
        raise InputError(
            f"{name} declares the ids {span.start} to {span.stop - 1}, but {listed.name} lists "
            f"{listed.keys.owners.total:,} nodes that are not just those; list each of them once"
        )
    return listed


def _report_undeclared(links: Links, side: Mentions, names: Column, known: Flags, by: str) -> None:
    """Tell the ledger of this rank's first link with an end that is not known."""
    passed = 0
    for blocks in zip(*(spool.blocks for spool in side.columns), strict=True):
        codes = np.column_stack(blocks).ravel()
        if not (fine := known[codes]).all():
            first = int(fine.argmin())
            reason = f"{shown(cell(names, codes[first]))} is not declared in {by}; add it there"
            links.ledger.count_bad(0, links.ledger.fault_at(passed + first // len(blocks), reason))
            return
        passed += len(blocks[0])


def _number_side(comm: Comm, links: Links, k: int, listed: NodeList | None) -> Nodes:
    side, declared = links.sides[k], _declared(comm, links, k, listed)
    if declared is None:
        return number(comm, side)
    used, span = integer_span(comm, side), declared.span
    if used and span and span.start >= 0 and used[0] in span and used[-1] in span:
        side.subtract(span.start)
        return declared.nodes()
    names = side.take_names()
    ids = look_up(declared.keys, names)
    if (ids < 0).any():
        links.has_undeclared = True
        _report_undeclared(links, side, names, ids >= 0, declared.name)
    side.translate(np.where(ids < 0, _UNDECLARED, ids).astype(np.uint32))
    return declared.nodes()


def numbered(comm: Comm, links: Links, lists: Sequence[NodeList | None]) -> Edges:
    """Collective. Consumes `links`. `lists` has the user's list of each side's nodes, if any."""
    sides = [_number_side(comm, links, k, listed) for k, listed in enumerate(lists)]
    columns = [spool.blocks for side in links.sides for spool in side.columns]
    if links.weights is not None:
        columns.append(links.weights.blocks)
    blocks = [EdgeBlock(*block) for block in zip(*columns, strict=True)]
    for column in columns:
        column.clear()
    for k, block in enumerate(blocks if links.has_undeclared else ()):
        blocks[k] = block.select(np.maximum(block.sources, block.targets) != _UNDECLARED)
        links.ledger.skipped += len(block.sources) - len(blocks[k].sources)
    links.ledger.settle(comm)
    nodes = sides[0] if len(sides) == 1 else two_sides(*sides)
    if nodes.row_count:
        for block in blocks:
            np.add(block.targets, np.uint32(nodes.row_count), out=block.targets)
    return Edges(nodes, blocks, links.weights is not None, links.symmetric)
