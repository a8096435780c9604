"""A row for each cluster: how large and how tight it is, and the names that tell what it is."""

from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from spectra.clustering.result import ClusterTree
from spectra.clustering.tree import leaves
from spectra.compiled import Flags
from spectra.formats.tables import Table
from spectra.parallel.columns import Text, as_text, lexical_order, take


def _telling_names(tree: ClusterTree, chosen: Flags, top: int) -> Text:
    """Collective, and complete on rank 0. Names that weigh much in a cluster and little outside."""
    nodes = np.flatnonzero(chosen & (tree.clusters >= 0))
    clusters, names = tree.clusters[nodes], take(tree.names["node"], nodes)
    inside = tree.inside[nodes]
    # By mantissa and exponent: rounded, so that noise breaks no tie, and at any scale.
    mantissas, exponents = np.frexp(inside * (inside / tree.degrees[nodes].clip(1e-300)))
    dullness = -np.ldexp(mantissas.round(9), exponents)
    order = lexical_order([clusters, dullness, names])
    places = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    best = order[places < top]
    mine = clusters[best].tolist(), dullness[best].tolist(), take(names, best).tolist()
    by_cluster = defaultdict(list)
    shares = tree.comm.gather(list(zip(*mine, strict=True))) or []
    for cluster, _, name in sorted(candidate for share in shares for candidate in share):
        by_cluster[cluster].append(str(name))
    return as_text(["; ".join(by_cluster[cluster][:top]) for cluster in range(tree.count)])


def description_of(tree: ClusterTree, top: int) -> Table:
    """Collective. Rank 0 gets all the rows."""
    sides = {"nodes": np.ones(len(tree.clusters), bool)}
    if "side" in tree.names:
        is_row = pc.equal(tree.names["side"], "row").to_numpy(zero_copy_only=False)
        sides = {"rows": is_row, "columns": ~is_row}
    inside, cut = tree.between.inside_and_cut(tree.comm, tree.count)
    table = {"cluster": np.arange(tree.count), "path": as_text(leaves(tree.splits))}
    table |= {name: tree.sizes(chosen) for name, chosen in sides.items()}
    table |= {"inside": inside, "cut": cut, "conductance": tree.conductances()}
    table |= {f"top_{name}": _telling_names(tree, chosen, top) for name, chosen in sides.items()}
    return {name: column[: 0 if tree.comm.rank else None] for name, column in table.items()}
