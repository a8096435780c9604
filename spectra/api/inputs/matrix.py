"""A matrix in memory as a graph: row i links to column j."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectra.api.inputs.naming import Naming, Side
from spectra.api.inputs.stripes import NAME, Stripe
from spectra.compiled import Hashes, Indices, Longs, helper, kernel
from spectra.errors import InputError
from spectra.formats.node_lists import check_declared_size
from spectra.graph.build import NO_WEIGHTS, _out_degrees, check_link_counts
from spectra.graph.edges import Edges, Nodes
from spectra.graph.graph import Graph
from spectra.graph.numbering import two_sides
from spectra.options import Reading, require
from spectra.parallel.agree import Comm, agreeing, anywhere, reduced, total
from spectra.parallel.ownership import Ownership
from spectra.parallel.stages import note, stage

_FOR_FILES = ("--delimiter", "--format", "--sheet", "--first-id")


@helper
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return word ^ (word >> np.uint64(32))


@kernel
def _compare_with_transpose(
    offsets: Longs, ids: Indices, weights: Hashes, first: int
) -> tuple[np.uint64, int]:
    """A checksum of the entries less that of their mirror images, and how many are loops."""
    difference, loops = np.uint64(0), 0
    for line in range(len(offsets) - 1):
        i = np.uint64(first + line)
        for k in range(np.uint64(offsets[line]), np.uint64(offsets[line + 1])):
            j, weight = np.uint64(ids[k]), _mixed(weights[k]) if len(weights) else np.uint64(0)
            difference += _mixed((i << np.uint64(32) | j) ^ weight)
            difference -= _mixed((j << np.uint64(32) | i) ^ weight)
            loops += i == j
    return difference, loops


def _nodes(comm: Comm, side: Side, owners: Ownership | None = None) -> Nodes:
    owners = owners or Ownership.even(comm, side.count)
    return Nodes(owners, side.names_of(owners.start, owners.stop))


@dataclass
class HeldMatrix:
    """The ranks' stripes, which follow one another. Collective throughout."""

    comm: Comm
    stripe: Stripe
    naming: Naming
    labels: dict[str, Side]  # by the option that gave them
    name: str = NAME

    def sides(self, two_sided: bool) -> list[Side]:
        is_square = self.stripe.shape[0] == self.stripe.shape[1]
        options = ["row_labels", "column_labels"]
        options = ["labels"] if is_square and not two_sided else options
        for option in self.labels.keys() - options:
            raise InputError(
                f"{option} does not apply to {self.name}, which is {self.stripe.shape[0]:,} x "
                f"{self.stripe.shape[1]:,}; name its nodes with {' and '.join(options)}"
            )
        sides = []
        for option, count in zip(options, self.stripe.shape, strict=False):
            sides.append(side := self.labels.get(option, Side(count)))
            require(side.count == count, f"{option} has {side.count:,} names; give {count:,}")
        return [replace(sides[0], bounds=self.stripe.row_bounds), *sides[1:]]

    def read(self, reading: Reading) -> Edges | Graph:
        reading.refuse_column_options(reason := "the graph is a matrix in memory")
        reading.refuse(reason, *_FOR_FILES, "--skip-bad-rows")
        if not reading.undirected:
            reading.refuse("the repeated entries of a matrix add up", "--duplicates")
        return self.with_sides(self.sides(reading.two_sided), reading)

    def with_sides(self, sides: Sequence[Side], reading: Reading) -> Edges | Graph:
        """One side for a square matrix of one kind of node, and otherwise two."""
        comm, (rows, columns) = self.comm, self.stripe.shape
        require(rows > 0 and columns > 0, f"{self.name} is empty")
        check_declared_size(self.name, sum(side.count for side in sides), comm.size)
        self.naming.sides = sides
        with stage(comm, "read"), agreeing(comm):
            stripe = self.stripe.tidied(reading.unweighted)
        with stage(comm, "setup"):
            weighted = anywhere(comm, stripe.values is not None)
            if len(sides) == 1:
                return self._one_sided(stripe, sides[0], weighted, reading)
            nodes = two_sides(*(_nodes(comm, side) for side in sides))
            return Edges(nodes, list(stripe.blocks(weighted, rows)), weighted)

    def _symmetry(self, stripe: Stripe, weighted: bool) -> tuple[bool, int]:
        """Whether the matrix equals its transpose, by a 64-bit checksum; and its loops."""
        weights = (stripe.weights() if weighted else NO_WEIGHTS).view(np.uint64)
        difference, loops = _compare_with_transpose(
            stripe.offsets, stripe.ids, weights, stripe.first
        )
        return not reduced(self.comm, np.array([difference], np.uint64))[0], total(self.comm, loops)

    def _one_sided(
        self, stripe: Stripe, side: Side, weighted: bool, reading: Reading
    ) -> Edges | Graph:
        is_symmetric, loops = False, 0
        if reading.undirected or reading.drop_self_loops:
            is_symmetric, loops = self._symmetry(stripe, weighted)
        undirected = reading.undirected and is_symmetric
        if undirected:
            note(f"{self.name} is symmetric, so each pair of entries is one edge")
        has_links_by_target = is_symmetric or (stripe.by_column and not reading.undirected)
        if has_links_by_target and not (loops and reading.drop_self_loops):
            return self._as_it_stands(stripe, side, weighted, undirected)
        blocks = stripe.blocks(weighted)
        if undirected:
            blocks = (block.select(block.sources <= block.targets) for block in blocks)
        return Edges(_nodes(self.comm, side), list(blocks), weighted, undirected)

    def _as_it_stands(self, stripe: Stripe, side: Side, weighted: bool, undirected: bool) -> Graph:
        """Compressed columns are what a graph is. Jobs write over its links, so they are copied."""
        owners = Ownership.of_counts(self.comm, len(stripe.offsets) - 1)
        check_link_counts(owners, len(stripe.ids))
        offsets, sources = stripe.offsets, stripe.ids.copy()
        degrees = (
            np.diff(offsets).astype(np.uint32) if undirected else _out_degrees(owners, sources)
        )
        weights = stripe.weights().copy() if weighted else None
        return Graph(
            _nodes(self.comm, side, owners), offsets, sources, weights, degrees, undirected
        )
