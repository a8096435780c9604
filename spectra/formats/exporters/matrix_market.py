"""Exporting to Matrix Market, with any names in label files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spectra.formats.delimited import write_lines
from spectra.formats.exporters.labels import numbers_of, write_labels
from spectra.formats.exporters.outgoing import Outgoing
from spectra.parallel.agree import total
from spectra.parallel.columns import as_text, take
from spectra.parallel.stages import note


def write_matrix_market(links: Outgoing, path: Path) -> None:
    """Collective. Entry (i, j) is the link from i to j. An undirected graph has only i >= j."""
    nodes = links.nodes
    write_labels(nodes, path)
    ids = links.global_ids()
    numbers = as_text(numbers_of(nodes, ids))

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
