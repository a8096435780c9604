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
from spectra.parallel.columns import Column
from spectra.parallel.exchange import fetch, place
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note


def _group(columns: Mapping[str, Column], name: str) -> Table:
    return {key.partition("/")[2]: value for key, value in columns.items() if key.startswith(name)}


class Keeper:
    """A checkpoint knows nodes by their `ids` in the graph that was read. Collective throughout.

    The tree grows on the `core`, which is the `kept` ones among those nodes.
    """

    def __init__(self, checkpoint: Checkpoint, owners: Ownership, ids: Indices) -> None:
        self._checkpoint, self._owners, self._ids = checkpoint, owners, ids
        self.is_due, self.resumed_at = checkpoint.is_due, 0

    def load(self, core: Ownership, kept: Flags) -> Growth | None:
        if (saved := self._checkpoint.load()) is None:
            return None
        splits = splits_from_columns(core.comm, _group(saved.others, "splits"))
        self.resumed_at, ids = len(splits), self._ids[kept]
        note(f"resumed from {self._checkpoint.path}, after {counted(len(splits), 'split')}")
        by_node = {name: fetch(self._owners, column, ids) for name, column in saved.by_node.items()}
        # A file may lack the origins, and then nothing says which nodes its sweep means.
        sweep = _group(saved.others, "top_sweep") if "origin" in by_node else {}
        if sweep:
            (numbers,) = place(core, by_node["origin"], core.ids())
            sweep["node"] = fetch(core, numbers, sweep["node"])
        return Growth(splits, by_node["spot"], by_node["key"], sweep)

    def save(self, core: Ownership, kept: Flags, growth: Growth) -> None:
        origins, whole = np.zeros(len(kept), np.uint32), growth.widened(kept)
        origins[kept] = core.ids()
        spots, keys, origins = place(self._owners, self._ids, whole.spots, whole.keys, origins)
        splits = splits_as_columns(core.comm, growth.splits)
        others = {f"splits/{name}": column for name, column in splits.items()}
        others |= {f"top_sweep/{name}": column for name, column in growth.top_sweep.items()}
        self._checkpoint.save(Progress({"spot": spots, "key": keys, "origin": origins}, others, {}))
