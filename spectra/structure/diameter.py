"""The diameter: the longest of all shortest paths, in any component, with links taken both ways.

Every search from a node bounds all nodes' eccentricities from both sides. Searches start by turns
from the node that looks most central and from the one that looks most remote, in all components
at once, until no node could be the end of a longer path than one that was found.
"""

from typing import NamedTuple

import numpy as np

from spectra.compiled import Indices
from spectra.graph.adjacency import Adjacency
from spectra.graph.components import Grouping
from spectra.graph.rounds import Waves
from spectra.graph.searching import distances
from spectra.parallel.agree import largest, total
from spectra.parallel.stages import progress

LEAST_SEARCHES = 16
_BUDGET = 1 << 29  # entries read, for searches beyond those
_SEARCH_COST, _LEVEL_COST = 1 << 17, 1 << 12  # their messages, in entries
_MOST_LEVELS = 1 << 10  # that are charged for: deeper graphs are rearranged
_NEVER = np.int32(2**31 - 1)


class Diameter(NamedTuple):
    lower: int
    upper: int
    searches: int


def diameter(
    graph: Adjacency, components: Grouping, ties: Indices, most_searches: int | None = None
) -> Diameter:
    """Collective. `ties` are distinct numbers that settle which node a search starts from."""
    comm, waves = graph.comm, Waves(graph)
    entries = total(comm, len(graph.ids) + 8 * graph.count) + _SEARCH_COST
    lower, searches, spent = 0, 0, 0
    floors = np.zeros(graph.count, np.int32)
    ceilings = components.by_node(components.sizes().astype(np.int32) - 1)
    is_used = np.zeros(graph.count, bool)

    def highest(values: np.ndarray) -> np.ndarray:
        return -components.by_node(components.least(-values))

    while (upper := int(largest(comm, ceilings.max(initial=0)))) > lower:
        if searches >= (most_searches or LEAST_SEARCHES) and (most_searches or spent >= _BUDGET):
            break
        progress(f"the diameter is from {lower:,} to {upper:,}")
        is_open = ceilings > lower
        if searches % 2:
            key = np.where(is_open, -ceilings, _NEVER)
        else:
            key = np.where(is_used, _NEVER, floors if searches else -graph.lengths().view("i4"))
        is_source = components.firsts(key, ties) & highest(is_open.view(np.int8)).view(bool)
        depths = waves.run(distances, is_source).astype(np.int32)  # -1 where it did not go
        reach, depth = highest(depths), int(largest(comm, depths.max(initial=0)))
        lower = max(lower, depth)
        np.maximum(floors, np.maximum(depths, reach - depths), out=floors)
        ceilings[is_source] = reach[is_source]
        # A longer path would join two nodes that are both still open.
        is_open &= ~is_source
        through = depths + highest(np.where(is_open, depths, 0))
        np.minimum(ceilings, through, out=ceilings, where=is_open)
        is_used |= is_source
        searches, spent = searches + 1, spent + entries + _LEVEL_COST * min(depth, _MOST_LEVELS)
    waves.destroy()
    return Diameter(lower, max(lower, upper), searches)
