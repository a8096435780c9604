"""Results from a cluster tree, fresh or stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spectra.clustering.describe import describe
from spectra.clustering.result import ClusterTree
from spectra.jobs.results import Result
from spectra.options import Stopping, require
from spectra.parallel.agree import Comm, total
from spectra.parallel.stages import counted, note, stage


def read_tree(comm: Comm, paths: Sequence[Path], stopping: Stopping) -> ClusterTree:
    """Collective. The stored tree, cut back to where `stopping` says."""
    require(len(paths) == 1, f"that names {counted(len(paths), 'file')}; give one tree")
    with stage(comm, "read"):
        tree = ClusterTree.read(comm, paths[0])
    with stage(comm, "solve"):
        return tree.coarsened(stopping)


def _summary(tree: ClusterTree) -> dict[str, Any]:
    sizes, conductance = tree.sizes(), float(tree.conductances().mean())
    depth = max((len(path) + 1 for path in tree.splits), default=0)
    note(
        f"{counted(tree.count, 'cluster')} of {sizes.min():,} to {sizes.max():,} nodes, "
        f"depth {depth}, mean conductance {conductance:.3f}"
    )
    nodes = total(tree.comm, len(tree.clusters))
    return {"nodes": nodes, "clusters": tree.count, "depth": depth, "mean_conductance": conductance}


def result_of(tree: ClusterTree) -> Result:
    """Collective. A row for each node."""
    with stage(tree.comm, "write"):
        return Result(tree.table(), _summary(tree), tree.annex())


def description_of(tree: ClusterTree, top: int) -> Result:
    """Collective. A row for each cluster."""
    with stage(tree.comm, "solve"):
        return Result(describe(tree, top), _summary(tree))
