"""One bisection, the same at every level and on any number of ranks."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spectra.clustering.cuts import Cut, Floors
from spectra.clustering.flooding import flooded
from spectra.clustering.levels import levels_of
from spectra.clustering.pieces import Crumbs, Pieces, find_pieces
from spectra.clustering.sweep import Sweep
from spectra.clustering.tree import Split
from spectra.compiled import Bytes, Doubles, Flags, Hashes
from spectra.graph.adjacency import Adjacency
from spectra.linalg.fiedler import fiedler, has_slepc_options
from spectra.linalg.laplacian import Laplacian
from spectra.options import Clustering, Stopping
from spectra.parallel.agree import anywhere, largest, totals

# A sweep needs only a rough vector. Less so on meshes, which have one side, and on large parts,
# whose many good cuts would come out in the wrong order.
_LOOSE, _TIGHT = 0.4, 0.05
_LARGE = 100_000  # nodes
_LEAST_GAIN = 5e-4  # in modularity, from parting stranded pieces: any two gain a little
_SURELY_DWARFED = 0.1  # of a part's volume
_TIGHT_CUT = 0.4  # a normalized cut that is worth making even where modularity cannot see it


@dataclass(frozen=True)
class Rules:
    """What every bisection of one run follows. Volumes are in the units of the stored weights."""

    method: Clustering
    stopping: Stopping
    volume: float  # of the whole graph
    nodes: int
    unit: float  # the true weight that a stored weight of 1 stands for
    fragments: Crumbs  # among the whole graph's components
    min_share: float  # of a part's volume, on each side of a cut
    crumb_share: float  # of a part's volume, for components that a cut has stranded
    is_tuned: bool = field(default_factory=has_slepc_options)

    @property
    def min_size(self) -> int:
        return self.stopping.min_size or 1

    @cached_property
    def stops_itself(self) -> bool:
        return not self.stopping.given()

    def may_split(self, path: str, sizes: list[float]) -> bool:
        """Given the part's nodes on each side. A star is a leaf."""
        is_shallow = self.stopping.depth is None or len(path) < self.stopping.depth
        return is_shallow and sum(sizes) >= 2 * self.min_size and min(sizes) >= 2


@dataclass
class Bisection:
    """The nodes of `graph` that are `left` or `right`. Any others are crumbs, set aside."""

    graph: Adjacency
    split: Split
    left: Flags
    right: Flags
    keys: Hashes  # the nodes' order along the vector
    sweep: Sweep | None = field(default=None, repr=False)


def _background(graph: Adjacency, rules: Rules) -> Doubles | None:
    background = graph.tags.get("teleporting")
    if added := rules.method.regularize / rules.unit:
        nodes, (rows,) = graph.owners.total, totals(graph.comm, graph.sides[0].stop)
        pairs = nodes**2 if graph.row_count is None else 2 * rows * (nodes - rows)
        even = np.full(graph.count, added * nodes / pairs / 2)
        return even if background is None else even + background
    return background


def _recorded(cut: Cut, rules: Rules, eigenvalue: float = 0.0, **marks: bool) -> Split:
    unit = rules.unit
    cut = Cut(cut.weight * unit, cut.left_volume * unit, cut.volume * unit, *cut[3:])
    eigenvalue *= 1 if rules.method.is_normalized else unit
    values = float(cut.value(rules.method.objective)), cut.value("normalized")
    sides = cut.left_volume, cut.right_volume, cut.left_size, cut.right_size
    return Split(eigenvalue, cut.weight, *values, *sides, **marks)


def _is_featureless(graph: Adjacency) -> bool:
    """Whether a connected graph is a star, or a clique or biclique of equal weights."""
    comm, nodes = graph.comm, graph.owners.total
    entries, rows = totals(comm, len(graph.ids), graph.sides[0].stop)
    if entries == 2 * (nodes - 1):
        return bool(largest(comm, graph.lengths().max(initial=0)) == nodes - 1)
    if entries < (nodes * (nodes - 1) if graph.row_count is None else 2 * rows * (nodes - rows)):
        return False
    if graph.weights is None:
        return True
    heaviest = largest(comm, graph.weights.max(initial=0))
    return not anywhere(comm, (graph.weights < (1 - 1e-6) * heaviest).any())


def _spectral(graph: Adjacency, rules: Rules, is_intact: bool) -> Bisection | None:
    """Of a connected graph."""
    method, identities = rules.method, graph.tags["identity"]
    floors = Floors(rules.min_size, rules.min_share, graph.row_count is not None)
    laplacian = Laplacian(graph, method.is_normalized, _background(graph, rules))
    hint = None if is_intact else levels_of(graph.tags["key"])  # the parent's vector
    is_easy = graph.row_count is not None and graph.owners.total < _LARGE
    tol = method.tol or (_LOOSE if is_easy else _TIGHT)
    pairs = fiedler(laplacian, identities, method.eigenvectors, tol, hint, rules.is_tuned)
    best, least = None, math.inf
    for vector in pairs.vectors:
        sweep = Sweep(laplacian, vector, identities)
        found = sweep.best(method.split, method.objective, floors)
        if found and (value := found[0].value(method.objective)) < least * (1 - 1e-9):
            best, least = (sweep, *found), value
    if best is None:
        return None
    sweep, cut, last_key = best
    if cut.value("normalized") > 1 - 1e-9:  # chance would cut no more
        if _is_featureless(graph):
            return None
        if method.min_share is None:  # a few heavy edges may hold nearly all the volume
            uneven = sweep.best(method.split, method.objective, floors._replace(share=0.0))
            if uneven and uneven[0].value("normalized") < _TIGHT_CUT:
                cut, last_key = uneven
    left, unrefined = sweep.keys <= last_key, False
    if method.refine == "flow":
        from spectra.clustering.flow import refined  # SciPy is slow to import

        better = refined(graph, left, cut, method.objective, floors)
        (left, cut), unrefined = better or (left, cut), better is None
    split = _recorded(cut, rules, pairs.values[0], stalled=not pairs.converged, unrefined=unrefined)
    return Bisection(graph, split, left, ~left, sweep.keys, sweep)


def _is_wanted(found: Bisection, rules: Rules) -> bool:
    """With no stop given: whether the split raises the modularity, or is tight and not tiny."""
    split, stopping = found.split, rules.stopping
    if not rules.stops_itself:
        return stopping.max_cut is None or split.objective <= stopping.max_cut
    degrees = found.graph.tags["degree"]
    left, right = totals(found.graph.comm, degrees @ found.left, degrees @ found.right)
    by_chance = (1 - 1e-9) * left * right / rules.volume  # the cut that modularity expects
    is_idle = split.cut == 0 and not split.is_free and 2 * by_chance < _LEAST_GAIN * rules.volume
    if split.cut / rules.unit < by_chance and not is_idle:
        return True
    is_large = min(left, right) >= rules.volume / math.sqrt(rules.nodes)
    return is_large and split.normalized_cut < _TIGHT_CUT


def _pieces(graph: Adjacency, rules: Rules, is_root: bool, is_intact: bool) -> Pieces | None:
    if is_intact:
        crumbs = rules.fragments if is_root else Crumbs()
    else:
        crumbs = Crumbs(rules.crumb_share * graph.volume)
    return find_pieces(graph, crumbs, rules.min_size)


def mainlands_of(found: Bisection, turns: Bytes, rules: Rules) -> dict[str, Flags]:
    """Collective. Of sides L (turn 1) and R (2), a component beside which all are surely crumbs."""
    graph, split = found.graph, found.split
    if (flood := flooded(graph, turns)) is None:
        return {}
    wet, dry = flood
    outlying = np.bincount(turns.take(dry), graph.degrees.take(dry), 3).tolist()
    outlying = totals(graph.comm, *outlying)
    share = 0.0 if split.is_free else min(0.99 * rules.crumb_share, _SURELY_DWARFED)
    return {
        name: wet == turn
        for name, turn, volume in (("L", 1, split.left_volume), ("R", 2, split.right_volume))
        if outlying[turn] * rules.unit <= share * (volume - split.cut)
    }


def bisect(
    graph: Adjacency, rules: Rules, is_root: bool, is_intact: bool, is_connected: bool
) -> Bisection | None:
    """Collective. None if the part is a leaf. It is intact if no cut above it crossed an edge."""
    pieces = None if is_connected else _pieces(graph, rules, is_root, is_intact)
    if pieces is None:
        found = _spectral(graph, rules, is_intact)
    elif pieces.cut is not None and pieces.left is not None:
        split = _recorded(pieces.cut, rules, is_free=is_intact)
        found = Bisection(graph, split, pieces.left, pieces.kept & ~pieces.left, graph.tags["key"])
    elif pieces.components == 1:
        found = _of_one_piece(graph, pieces.kept, rules, is_intact)
    else:
        found = None
    return found if found and _is_wanted(found, rules) else None


def _of_one_piece(graph: Adjacency, kept: Flags, rules: Rules, is_intact: bool) -> Bisection | None:
    piece = graph.induced(kept)
    found = _spectral(piece, rules, is_intact)
    piece.destroy()
    if found is None:
        return None
    left, keys = kept.copy(), graph.tags["key"].copy()
    left[kept], keys[kept] = found.left, found.keys
    return Bisection(graph, found.split, left, kept & ~left, keys, found.sweep)
