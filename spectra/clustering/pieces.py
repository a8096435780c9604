"""A part that is not connected: its crumbs are set aside, and what is left splits for free."""

from typing import NamedTuple

import numpy as np

from spectra.clustering.cuts import Cut
from spectra.compiled import Doubles, Flags
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Components
from spectra.parallel.agree import before, largest, total, totals
from spectra.parallel.sort import Sorting

_OF_THE_LARGEST = 0.25  # a component this large beside the largest is never a crumb


class Pieces(NamedTuple):
    """Which nodes are in components that count; and, if there are several, a cut between them."""

    components: int
    kept: Flags
    left: Flags | None = None
    cut: Cut | None = None


class Crumbs(NamedTuple):
    """A component that another dwarfs is a crumb if it has less than this `volume` or `size`."""

    volume: float = 0.0
    size: int = 0
    spared: int = 0  # this many of them, the largest, count all the same


def _largest_first(graph: Adjacency, components: Components, volumes: Doubles) -> Sorting:
    identities = components.sums(graph.tags["identity"])
    return Sorting(graph.comm, [-volumes.astype(np.float32), identities])


def find_pieces(graph: Adjacency, crumbs: Crumbs, least_size: int) -> Pieces | None:
    """Collective. None if the graph is connected. No component below `least_size` nodes counts."""
    comm, components = graph.comm, Components(graph)
    if components.are_one():
        return None
    volumes, sizes = components.sums(graph.degrees), components.sums(np.ones(graph.count))
    is_dwarfed = volumes < _OF_THE_LARGEST * largest(comm, volumes.max(initial=0))
    counts = (volumes > 0) & (sizes >= least_size)
    is_crumb = counts & is_dwarfed & ((volumes < crumbs.volume) | (sizes < crumbs.size))
    if crumbs.spared:
        is_crumb &= (
            _largest_first(graph, components, volumes * is_crumb).positions() >= crumbs.spared
        )
    counts &= ~is_crumb
    count, kept = total(comm, np.count_nonzero(counts)), components.by_node(counts)
    if count < 2:
        return Pieces(count, kept)

    # The largest go left, until about half the volume has.
    volumes = volumes * counts
    sorting = _largest_first(graph, components, volumes)
    descending = sorting.apply(volumes)
    midpoints = before(comm, descending.sum(keepdims=True)) + descending.cumsum() - descending / 2
    (whole,) = totals(comm, descending.sum())
    is_left = (midpoints < (0.5 - 1e-9) * whole) | (sorting.owners.ids() == 0)
    is_left = sorting.undo(is_left)
    volume, left_size, kept_size = totals(comm, volumes @ is_left, sizes @ is_left, sizes @ counts)
    return Pieces(
        count, kept, components.by_node(is_left), Cut(0.0, volume, whole, left_size, kept_size)
    )
