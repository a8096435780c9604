"""Saving a tree as it grows, and going on from one that was saved."""

from collections.abc import Mapping

from spectra.clustering.recursion import Growth
from spectra.clustering.result import splits_as_columns, splits_from_columns
from spectra.compiled import Indices
from spectra.formats.checkpoint import Checkpoint, Progress
from spectra.formats.tables import Table
from spectra.parallel.columns import Column
from spectra.parallel.exchange import fetch, place
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import counted, note


def _group(columns: Mapping[str, Column], name: str) -> Table:
    return {key.partition("/")[2]: value for key, value in columns.items() if key.startswith(name)}


class Keeper:
    """A checkpoint knows nodes by their `ids` in the graph that was read. Collective throughout."""

    def __init__(self, checkpoint: Checkpoint, owners: Ownership, ids: Indices) -> None:
        self._checkpoint, self._owners, self._ids = checkpoint, owners, ids
        self.is_due, self.earlier = checkpoint.is_due, self._load()

    def _load(self) -> Growth | None:
        if (saved := self._checkpoint.load()) is None:
            return None
        splits = splits_from_columns(self._owners.comm, _group(saved.others, "splits"))
        spots, keys = (fetch(self._owners, saved.by_node[n], self._ids) for n in ("spot", "key"))
        note(f"resumed from {self._checkpoint.path}, after {counted(len(splits), 'split')}")
        return Growth(splits, spots, keys, _group(saved.others, "top_sweep"))

    def save(self, growth: Growth) -> None:
        spots, keys = place(self._owners, self._ids, growth.spots, growth.keys)
        splits = splits_as_columns(self._owners.comm, growth.splits)
        others = {f"splits/{name}": column for name, column in splits.items()}
        others |= {f"top_sweep/{name}": column for name, column in growth.top_sweep.items()}
        self._checkpoint.save(Progress({"spot": spots, "key": keys}, others, {}))
