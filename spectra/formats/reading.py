"""From the user's files to numbered edges: the way in to every reader of a graph."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spectra.errors import InputError
from spectra.formats.inputs import describe, expand_inputs
from spectra.formats.links import Links, numbered
from spectra.formats.node_lists import NodeList, read_labels, read_nodes
from spectra.formats.readers.edge_list import read_edge_list
from spectra.formats.readers.matrix_market import has_banner, read_matrix_market
from spectra.formats.text.files import TextFile
from spectra.graph.edges import Edges
from spectra.options import Reading
from spectra.parallel.agree import Comm, on_root
from spectra.parallel.stages import stage

__all__ = ["expand_inputs", "read_edges"]

_READERS: dict[str, Callable[[Comm, Sequence[TextFile], Reading], Links]] = {
    "edges": read_edge_list,
    "mtx": read_matrix_market,
}
_BY_SUFFIX = {".mtx": "mtx", ".mm": "mtx"}
# As edge lists these would give a wrong graph, or a message that misleads.
_WITHOUT_READER = (".smat", ".graph", ".metis", ".parquet", ".npz", ".xlsx")


def _format_of(file: TextFile) -> str:
    if has_banner(file):
        return "mtx"
    if file.suffix in _WITHOUT_READER:
        raise InputError(
            f"{file.name}: spectra does not read {file.suffix} files; "
            "save it as an edge list, or pass --format edges if it is one"
        )
    return _BY_SUFFIX.get(file.suffix, "edges")


def _node_lists(comm: Comm, reading: Reading) -> list[NodeList | None]:
    """Collective. What the user declares of each side."""
    if reading.nodes:
        return [read_nodes(comm, reading.nodes, reading.encoding)]
    paths = [reading.row_labels, reading.column_labels] if reading.two_sided else [reading.labels]
    lists = [read_labels(comm, path, reading.encoding) if path else None for path in paths]
    if reading.first_id is None:
        return lists
    return [each and each.counted_from(reading.first_id) for each in lists]


def read_edges(comm: Comm, paths: Sequence[Path], reading: Reading) -> Edges:
    """Collective. Follows every reading option but those that `build_graph` takes."""
    files = [TextFile(path, reading.encoding) for path in paths]
    with stage(comm, "read"):
        lists = _node_lists(comm, reading)
        kind = on_root(comm, lambda: reading.format or _format_of(files[0]))
        links = _READERS[kind](comm, files, reading)
    with stage(comm, "setup"):
        edges = numbered(comm, links, lists)
    if edges.nodes.owners.total == 0:
        left = " that pass --where" if reading.where else ""
        raise InputError(f"{describe([file.name for file in files])}: there are no links{left}")
    return edges
