"""Saving a tree as it grows, and going on from one that was saved.

A resumed run may number the nodes in another way: on other ranks, or renumbered for locality. The
top sweep lists nodes by number, so each node's number at the time, its "origin", is saved too.
"""

from collections.abc import Mapping

import numpy as np

from spectra.clustering.recursion import Growth
from spectra.clustering.result import splits_as_columns, splits_from_columns
from spectra.compiled import Flags, Indices
from spectra.formats.checkpoint import Checkpoint, Progress
from spectra.formats.tables import Table
from spectra.graph.adjacency import Adjacency
from spectra.parallel.agree import anywhere, before, largest
from spectra.parallel.columns import Column
from spectra.parallel.exchange import fetch, inverse, place
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note


def _group(columns: Mapping[str, Column], name: str) -> Table:
    return {key.partition("/")[2]: value for key, value in columns.items() if key.startswith(name)}


def _fits(core: Adjacency, sweep: Table) -> bool:
    """Collective. Whether the degrees of the sweep's nodes add up to its volumes, in any unit."""
    degrees, comm = fetch(core.owners, core.degrees, sweep["node"]), core.comm
    units = sweep["left_volume"] / (before(comm, degrees.sum(keepdims=True)) + degrees.cumsum())
    return not anywhere(comm, (units < (1 - 1e-6) * largest(comm, units.max(initial=0))).any())


class Keeper:
    """A checkpoint knows nodes by their `ids` in the graph that was read. Collective throughout.

    The tree grows on the `core`, which is the `kept` ones among those nodes.
    """

    def __init__(self, checkpoint: Checkpoint, owners: Ownership, ids: Indices) -> None:
        self._checkpoint, self._owners, self._ids = checkpoint, owners, ids
        self.is_due, self.resumed_at = checkpoint.is_due, 0

    def load(self, core: Adjacency, kept: Flags) -> Growth | None:
        if (saved := self._checkpoint.load()) is None:
            return None
        splits = splits_from_columns(core.comm, _group(saved.others, "splits"))
        self.resumed_at, ids = len(splits), self._ids[kept]
        note(f"resumed from {self._checkpoint.path}, after {counted(len(splits), 'split')}")
        by_node = {name: fetch(self._owners, column, ids) for name, column in saved.by_node.items()}
        if sweep := _group(saved.others, "top_sweep"):
            # Without origins, each rank had its nodes in the order of their ids.
            owners = core.owners
            origins = by_node.get("origin", owners.start + inverse(ids.argsort()))
            (numbers,) = place(owners, origins.astype(np.uint32), owners.ids())
            sweep["node"] = fetch(owners, numbers, sweep["node"])
            if "origin" not in by_node and not _fits(core, sweep):
                note("its top sweep is left out, as it was saved on another number of ranks")
                sweep = {}
        return Growth(splits, by_node["spot"], by_node["key"], sweep)

    def save(self, core: Ownership, kept: Flags, growth: Growth) -> None:
        origins, whole = np.zeros(len(kept), np.uint32), growth.widened(kept)
        origins[kept] = core.ids()
        spots, keys, origins = place(self._owners, self._ids, whole.spots, whole.keys, origins)
        splits = splits_as_columns(core.comm, growth.splits)
        others = {f"splits/{name}": column for name, column in splits.items()}
        others |= {f"top_sweep/{name}": column for name, column in growth.top_sweep.items()}
        self._checkpoint.save(Progress({"spot": spots, "key": keys, "origin": origins}, others, {}))
