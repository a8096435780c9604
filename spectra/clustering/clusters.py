"""From a graph to its clusters: peel, grow the tree, attach, polish, and put the nodes in order."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from spectra.clustering.bisect import Rules
from spectra.clustering.pieces import Crumbs, find_pieces
from spectra.clustering.polish import attach, polish
from spectra.clustering.recursion import Grower, Growth
from spectra.clustering.tallies import Between, tally
from spectra.clustering.tree import Split, all_paths, best_first, clusters_of
from spectra.compiled import Array, Bytes, Doubles, Flags, Indices
from spectra.errors import InputError
from spectra.graph.adjacency import Adjacency
from spectra.graph.spreading import Costs, Narrowed
from spectra.options import Clustering, Stopping
from spectra.parallel.agree import anywhere, totals
from spectra.parallel.exchange import fetch
from spectra.parallel.sort import Sorting
from spectra.parallel.stages import counted

if TYPE_CHECKING:
    from spectra.clustering.resuming import Keeper

STATUSES = ("ok", "isolated", "fragment", "peeled")
OK, ISOLATED, FRAGMENT, PEELED = range(4)
_MIN_SHARE = 0.02
_FRAGMENT_SHARE = 0.1  # of the volume that a mean cluster will have
_FRAGMENT_SIZE = 4


@dataclass
class Clusters:
    """The tree, and what it says of this rank's nodes of the `Adjacency`."""

    tree: dict[str, Split]  # the most urgent split first
    labels: Indices  # the number of clusters, for a node that has none
    statuses: Bytes
    positions: Indices  # in the spectral order
    between: Between
    inside: Doubles
    degrees: Doubles
    top_sweep: dict[str, Array]

    def without_nodes(self) -> "Clusters":
        """For a rank that has none."""
        by_node = {name: c[:0] for name, c in vars(self).items() if isinstance(c, np.ndarray)}
        between = Between._make(column[:0] for column in self.between)
        top_sweep = {name: column[:0] for name, column in self.top_sweep.items()}
        return Clusters(self.tree, **by_node, between=between, top_sweep=top_sweep)


def _fragments(stopping: Stopping, volume: float, nodes: float) -> Crumbs:
    if stopping.clusters:
        return Crumbs(_FRAGMENT_SHARE / stopping.clusters * volume, _FRAGMENT_SIZE)
    if stopping.min_size:
        return Crumbs()
    expected = math.sqrt(nodes) if stopping.depth is None else 2 ** min(stopping.depth, 31)
    return Crumbs(_FRAGMENT_SHARE * volume / max(expected, 1))


def _rules(core: Adjacency, method: Clustering, stopping: Stopping, unit: float) -> Rules:
    volume, nodes = totals(core.comm, core.degrees.sum(), np.count_nonzero(core.degrees))
    # Whoever asks for the lowest cut of a one-sided graph is asking for its whiskers too.
    share = 0.0 if method.polish == "cut" and core.row_count is None else _MIN_SHARE
    share = share if method.min_share is None else method.min_share
    fragments = _fragments(stopping, volume, nodes)
    return Rules(method, stopping, volume, int(nodes), unit, fragments, share, share)


def _grow(
    core: Adjacency, kept: Flags, rules: Rules, costs: Costs, keeper: "Keeper | None"
) -> Growth:
    grower = Grower(core, rules, costs, keeper.load(core, kept) if keeper else None)

    def between_rounds() -> None:
        if keeper and keeper.is_due():
            keeper.save(core.owners, kept, grower.growth())

    return grower.grow(between_rounds if keeper else None).widened(kept)


def _tree(
    core: Adjacency, kept: Flags, rules: Rules, costs: Costs, keeper: "Keeper | None"
) -> tuple[dict[str, Split], Growth]:
    wanted = rules.stopping.clusters
    growth = _grow(core, kept, rules, costs, keeper)

    def missing() -> int:
        return max(0, (wanted or 0) - 1 - len(growth.splits))

    # K overrides the floors that are only defaults: for just enough fragments, or else for all.
    for fragments in (rules.fragments._replace(spared=missing()), Crumbs()):
        if missing():
            lenient = replace(rules, fragments=fragments, crumb_share=0.0)
            growth = _grow(core, kept, lenient, costs, None)
    if missing():
        limits = " and ".join(flag for flag in rules.stopping.given() if flag != "--clusters")
        raise InputError(
            f"--clusters {wanted}: {f'with {limits}, ' * bool(limits)}this graph splits into "
            f"{counted(len(growth.splits) + 1, 'cluster')} at most; ask for fewer"
        )
    chosen = islice(best_first(growth.splits), wanted and wanted - 1)
    return {path: growth.splits[path] for path in chosen}, growth


def _in_fragments(root: Adjacency, rules: Rules) -> Flags:
    """For a root that is a leaf, since only a split sets nodes aside."""
    pieces = find_pieces(root, rules.fragments, rules.min_size)
    return ~pieces.kept if pieces and pieces.components else np.zeros(root.count, bool)


def _core(graph: Adjacency, k: int | None) -> tuple[Adjacency, Flags]:
    if not anywhere(graph.comm, len(graph.ids) > 0):
        raise InputError("the graph has no edge between two nodes, so there is nothing to cluster")
    if k is None:
        return graph, np.ones(graph.count, bool)
    from spectra.graph.cores import nonempty_core  # it has kernels to load

    kept = nonempty_core(graph, k)
    return graph.induced(kept), kept


def _positions(graph: Adjacency, labels: Indices, count: int, growth: Growth) -> Indices:
    """By cluster, spot and key. For speed, the first sort key holds as much of them as fits."""
    spot_count = 2 * len(growth.splits) + 1
    bits = ((count + 1) * spot_count).bit_length()
    places = labels * np.uint64(spot_count) + growth.spots
    leading = places << np.uint64(64 - bits) | growth.keys >> np.uint64(bits)
    return Sorting(graph.comm, [leading, growth.keys, graph.tags["identity"]]).positions()


def find_clusters(
    graph: Adjacency,
    left_out: Narrowed,
    method: Clustering,
    stopping: Stopping,
    core: int | None = None,
    costs: Costs = (1.0, 1.0),
    keeper: "Keeper | None" = None,
) -> Clusters:
    """Collective. The graph's nodes are tagged with an "identity": 64 bits hashed from the name."""
    root, kept = _core(graph, core)
    rules = _rules(root, method, stopping, left_out.unit)
    if rules.stops_itself:
        root.tags["degree"] = root.degrees
    tree, growth = _tree(root, kept, rules, costs, keeper)
    count = len(tree) + 1
    labels = np.array(clusters_of(all_paths(growth.splits), tree), np.uint32)[growth.spots]
    if not tree:
        labels[kept] = np.where(_in_fragments(root, rules), count, 0)

    statuses = np.where(kept, FRAGMENT, PEELED).astype(np.uint8)
    statuses[graph.degrees == 0] = ISOLATED
    labels[statuses != FRAGMENT] = count
    labels = attach(graph, labels, count, (labels == count) & (kept | method.attach))
    root_owners = root.owners
    if root is not graph:
        root.destroy()
    if method.polish != "none" and count > 1:
        labels = polish(graph, labels, count, method.polish, stopping.min_size or 1)
    statuses[labels < count] = OK

    positions = _positions(graph, labels, count, growth)
    sweep = dict(growth.top_sweep)
    if sweep:
        sweep["order"] = fetch(root_owners, positions[kept], sweep.pop("node")).astype(np.int64)
    return Clusters(
        tree, labels, statuses, positions, *tally(graph, left_out, labels, count), sweep
    )
