"""A row for each cluster: how large and how tight it is, and the names that tell what it is."""

from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from spectra.clustering.result import ClusterTree
from spectra.clustering.tree import leaves
from spectra.compiled import Doubles, Flags
from spectra.formats.tables import Table
from spectra.parallel.columns import as_text, lexical_order, take


def sides_of(tree: ClusterTree) -> dict[str, Flags]:
    """Which of this rank's nodes are "rows" and "columns"; or all are "nodes"."""
    if "side" not in tree.names:
        return {"nodes": np.ones(len(tree.clusters), bool)}
    is_row = pc.equal(tree.names["side"], "row").to_numpy(zero_copy_only=False)
    return {"rows": is_row, "columns": ~is_row}


def dullness_of(tree: ClusterTree) -> Doubles:
    """Lowest for the nodes that weigh much in their cluster and little outside."""
    # By mantissa and exponent: rounded, so that noise breaks no tie, and at any scale.
    mantissas, exponents = np.frexp(tree.inside * (tree.inside / tree.degrees.clip(1e-300)))
    return -np.ldexp(mantissas.round(9), exponents)


def telling_names(tree: ClusterTree, chosen: Flags, top: int) -> list[list[str]]:
    """Collective, and complete on rank 0. The least dull of the chosen nodes, by cluster."""
    nodes = np.flatnonzero(chosen & (tree.clusters >= 0))
    clusters, names = tree.clusters[nodes], take(tree.names["node"], nodes)
    dullness = dullness_of(tree)[nodes]
    order = lexical_order([clusters, dullness, names])
    places = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    best = order[places < top]
    mine = clusters[best].tolist(), dullness[best].tolist(), take(names, best).tolist()
    by_cluster = defaultdict(list)
    shares = tree.comm.gather(list(zip(*mine, strict=True))) or []
    for cluster, _, name in sorted(candidate for share in shares for candidate in share):
        by_cluster[cluster].append(str(name))
    return [by_cluster[cluster][:top] for cluster in range(tree.count)]


def description_of(tree: ClusterTree, top: int) -> Table:
    """Collective. Rank 0 gets all the rows."""
    sides = sides_of(tree)
    inside, cut = tree.between.inside_and_cut(tree.comm, tree.count)
    table = {"cluster": np.arange(tree.count), "path": as_text(leaves(tree.splits))}
    table |= {name: tree.sizes(chosen) for name, chosen in sides.items()}
    table |= {"inside": inside, "cut": cut, "conductance": tree.conductances()}
    for name, chosen in sides.items():
        table[f"top_{name}"] = as_text(list(map("; ".join, telling_names(tree, chosen, top))))
    return {name: column[: 0 if tree.comm.rank else None] for name, column in table.items()}
