"""Exports that number the nodes from 1, Matrix Market and METIS, with any names in label files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spectra.compiled import Longs
from spectra.errors import InputError
from spectra.formats.delimited import joined, write_lines
from spectra.formats.outgoing import Outgoing, companion
from spectra.formats.tables import batches_of
from spectra.graph.edges import Nodes
from spectra.graph.graph import Graph, row_chunks
from spectra.parallel.agree import anywhere, total
from spectra.parallel.columns import Text, as_text, is_text, take
from spectra.parallel.ownership import INDEX_LIMIT
from spectra.parallel.stages import note


def _numbers(nodes: Nodes, ids: Longs) -> Longs:
    """Each side of a bipartite graph counts from 1."""
    rows = nodes.owners.total if nodes.row_count is None else nodes.row_count
    return np.where(ids < rows, ids, ids - rows) + 1


def _write_labels(nodes: Nodes, path: Path) -> None:
    """Collective. Unless the numbers are the names, line i of a label file names node i."""
    comm, names = nodes.owners.comm, nodes.names
    numbers = _numbers(nodes, nodes.owners.ids().astype(np.int64))
    if not anywhere(comm, is_text(names) or (names != numbers).any()):
        return
    names = as_text(names)
    if anywhere(comm, pc.match_substring_regex(names, r"[\r\n]|^\s|\s$").true_count > 0):
        raise InputError(
            f"{path} keeps names in a label file, one a line, but some have a line break or a "
            "space at one end; export to .tsv, .parquet or .h5"
        )
    rows = int(np.sum(~nodes.is_column()))
    sides = {"row-labels": names[:rows], "column-labels": names[rows:]}
    labels = {"labels": names} if nodes.row_count is None else sides
    for flag, side in labels.items():
        write_lines(comm, companion(path, flag), batches_of({flag: side}), "")
    flags = " ".join(f"--{flag} {companion(path, flag)}" for flag in labels)
    note(f"{path} numbers the nodes from 1; for their names, read it with {flags}")


def write_matrix_market(links: Outgoing, path: Path) -> None:
    """Collective. Entry (i, j) is the link from i to j. An undirected graph has only i >= j."""
    nodes = links.nodes
    _write_labels(nodes, path)
    ids = links.global_ids()
    numbers = as_text(_numbers(nodes, ids))

    def entries() -> Iterator[list[np.ndarray]]:
        for batch in links.batches(np.arange(len(ids), dtype=np.uint32)):
            kept = ids[batch[0]] >= ids[batch[1]] if links.undirected else slice(None)
            yield [column[kept] for column in batch]

    count = total(links.comm, sum(len(batch[0]) for batch in entries()))
    shape = [nodes.owners.total] * 2
    if nodes.row_count is not None:
        shape = [nodes.row_count, nodes.owners.total - nodes.row_count]
        note(f"{path}: read it with --bipartite")
    field = "pattern" if links.weights is None else "real"
    symmetry = "symmetric" if links.undirected else "general"
    heading = (
        f"%%MatrixMarket matrix coordinate {field} {symmetry}\n{shape[0]} {shape[1]} {count}\n"
    )
    batches = ([take(numbers, i), take(numbers, j), *map(as_text, w)] for i, j, *w in entries())
    write_lines(links.comm, path, batches, " ", heading)


def check_metis(graph: Graph, path: Path) -> None:
    """Collective. Refuse a graph that the format cannot hold."""
    loops = odd_weights = False
    for sources, targets, weights in graph.blocks():
        loops |= bool((sources == targets).any())
        if weights is not None:
            odd_weights |= bool(((weights % 1 != 0) | (weights > INDEX_LIMIT)).any())
    for found, lack, mend in (
        (graph.nodes.row_count is not None, "bipartite graph", "export to .mtx"),
        (not graph.undirected, "directed links", "pass --undirected"),
        (loops, "self-loops", "pass --drop-self-loops"),
        (odd_weights, "weights but whole numbers below 2^31", "pass --unweighted"),
    ):
        if anywhere(graph.comm, found):
            raise InputError(f"{path}: the METIS format holds no {lack}; {mend}")


def write_metis(links: Outgoing, path: Path) -> None:
    """Collective. Line i lists the neighbours of node i, each followed by any weight."""
    _write_labels(links.nodes, path)
    numbers = as_text(links.global_ids() + 1)

    def lines() -> Iterator[list[Text]]:
        # Counting each node as a link keeps the empty lines in, and their number bounded.
        for rows, _ in row_chunks(links.offsets + np.arange(len(links.offsets))):
            offsets = links.offsets[rows.start : rows.stop + 1]
            span = slice(offsets[0], offsets[-1])
            items = take(numbers, links.targets[span])
            if links.weights is not None:
                items = joined(items, " ", as_text(links.weights[span].astype(np.int64)))
            neighbours = pa.LargeListArray.from_arrays(offsets - offsets[0], items)
            yield [pc.binary_join(neighbours, pa.scalar(" ", pa.large_string()))]

    weighted = "" if links.weights is None else " 001"
    heading = f"{links.owners.total} {links.links.total // 2}{weighted}\n"
    write_lines(links.comm, path, lines(), "", heading)
