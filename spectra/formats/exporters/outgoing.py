"""What the exports share: the names of their files, and links by source and then by target."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from spectra.compiled import Longs
from spectra.formats.delimited import plain_suffix
from spectra.formats.text.splicing import Part, Picked
from spectra.graph.edges import EdgeBlock, Nodes
from spectra.graph.graph import Graph
from spectra.graph.rearrange import reversed_links
from spectra.parallel.columns import Column, Text, as_text, concatenate
from spectra.parallel.exchange import fetch
from spectra.parallel.halo import localize
from spectra.parallel.ownership import Ownership

BATCH_LINKS = 1 << 16  # so that their lines stay in the cache


def _stem(path: Path) -> str:
    return path.name[: path.name.lower().rindex(plain_suffix(path))]


def part_path(path: Path, part: int) -> Path:
    """`web-00003.tsv.gz` for `web.tsv.gz`."""
    stem = _stem(path)
    return path.with_name(f"{stem}-{part:05}{path.name.removeprefix(stem)}")


def companion(path: Path, flag: str) -> Path:
    """The file beside an export that the reading option `--flag` takes."""
    return path.with_name(f"{_stem(path)}.{flag}.{'tsv' if flag.endswith('nodes') else 'txt'}")


def sides_of(nodes: Nodes) -> dict[str, slice]:
    """This rank's nodes in each name space, by how the options that declare those start."""
    rows = int(np.sum(~nodes.is_column()))
    sides = {"row-": slice(rows), "column-": slice(rows, None)}
    return {"": slice(None)} if nodes.row_count is None else sides


class Outgoing:
    """The links out of this rank's nodes. Making it is collective, and consumes the graph.

    Both ends are local ids: positions in a column that `extended` has given its ghosts.
    """

    def __init__(self, graph: Graph) -> None:
        graph = reversed_links(graph)
        self.nodes, self.owners, self.comm = graph.nodes, graph.owners, graph.comm
        self.undirected = graph.undirected and graph.nodes.row_count is None
        self.offsets, self.targets, self.weights = graph.take_links()
        # A bipartite graph's links lead from its rows, even if it holds both directions.
        self.offsets = self.offsets.clip(max=self.offsets[np.sum(~self.nodes.is_column())])
        self.links = Ownership.of_counts(self.comm, int(self.offsets[-1]))
        self.in_degrees = graph.out_degrees
        self.ghosts = localize(self.owners, self.targets)

    def extended(self, column: Column) -> Column:
        """Collective. A column of this rank's nodes, followed by the items of its links' ghosts."""
        return concatenate([column, fetch(self.owners, column, self.ghosts)])

    def global_ids(self) -> Longs:
        return np.concatenate([self.owners.ids(), self.ghosts], dtype=np.int64)

    def is_isolated(self) -> np.ndarray:
        return (np.diff(self.offsets) == 0) & (self.in_degrees == 0)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[EdgeBlock]:
        """This rank's links among `start` to `stop` of all."""
        bounds = np.array([start, self.links.total if stop is None else stop]) - self.links.start
        begin, end = bounds.clip(0, self.links.count)
        for first, last in pairwise([*range(begin, end, BATCH_LINKS), end]):
            low, high = np.searchsorted(self.offsets, [first, last - 1], side="right")
            lengths = np.diff(self.offsets[low - 1 : high + 1].clip(first, last))
            sources = np.repeat(np.arange(low - 1, high, dtype=np.uint32), lengths)
            weights = None if self.weights is None else self.weights[first:last]
            yield EdgeBlock(sources, self.targets[first:last], weights)


def fields_of(links: EdgeBlock, names: Text) -> list[Part]:
    """The names of both ends, and any weights."""
    weights = [] if links.weights is None else [as_text(links.weights)]
    return [Picked(names, links.sources), Picked(names, links.targets), *weights]
