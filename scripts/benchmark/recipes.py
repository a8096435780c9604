"""How the gallery's matrices are made."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
from gallery import LINKS, PUBLIC, Sample, flags_of
from processes import run_spectra
from scipy import sparse

_LINKS_A_NODE = 14


def _from_spectra(sample: Sample, *command: object) -> sparse.csr_array:
    """The graph that `import` or `generate` stores."""
    with tempfile.TemporaryDirectory(dir=sample.work) as folder:
        run_spectra(*command, "--order", "file", "-o", path := Path(folder, "graph.h5"))
        with h5py.File(path) as store:
            count, sources = store.attrs["nodes"], store["sources"][:].astype(np.int32)
            weights = store["weights"][:] if "weights" in store else np.ones(len(sources))
            lists = weights, sources, store["offsets"][:].astype(np.int32)
            rows = store.attrs.get("rows")
    links = sparse.csc_array(lists, (count, count)).tocsr()
    return links if rows is None else links[:rows, rows:]


def _mesh(links: int) -> sparse.csr_array:
    height = int((links / 6 / 1.7) ** 0.5)
    ids = np.arange(height * int(1.7 * height), dtype=np.int32).reshape(height, -1)
    pairs = (ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1]), (ids[1:, 1:], ids[:-1, :-1])
    ends = tuple(np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
    return sparse.csr_array((np.ones(len(ends[0])), ends), (ids.size, ids.size))


def _generated(sample: Sample) -> sparse.csr_array:
    kind, links = sample.kind, LINKS[sample.name.rpartition("-")[2]]
    if kind == "mesh":
        return _mesh(links)
    links = {"undirected": links * 6 // 10}.get(kind, links)
    nodes, generator = links // _LINKS_A_NODE, kind if kind == "rmat" else "web"
    if sample.is_bipartite:
        nodes, generator = f"{links // 24 + 30}x{links // 21 + 30}", "bids"
    size = "--vertices", nodes, "--edges", links, "--seed", sample.seed
    return _from_spectra(sample, "generate", generator, *size)


def _mostly_dangling(matrix: sparse.csr_array, chance: np.random.Generator) -> sparse.csr_array:
    """Each page gets three more behind it, which take some of its in-links and have no links."""
    links, count = matrix.tocoo(), 4 * matrix.shape[0]
    behind = chance.integers(1, 4, links.nnz, np.int32) * (chance.random(links.nnz) < 0.6)
    return sparse.csr_array((links.data, (4 * links.row, 4 * links.col + behind)), (count, count))


def _without_isolated(matrix: sparse.csr_array, is_bipartite: bool) -> sparse.csr_array:
    rows = np.diff(matrix.indptr) > 0
    columns = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    if not is_bipartite:
        rows = columns = rows | columns
    return matrix if rows.all() and columns.all() else matrix[rows][:, columns]


def matrix_of(sample: Sample) -> sparse.csr_array:
    if sample.name in PUBLIC:
        reading = flags_of(sample.reading())
        return _from_spectra(sample, "import", sample.data / PUBLIC[sample.name][0], *reading)
    matrix, chance = _generated(sample), np.random.default_rng(sample.seed)
    if sample.is_undirected:
        upper = sparse.triu(matrix + matrix.T, 1, "csr").sign()
        matrix = upper + upper.T
    elif sample.kind in ("weighted", "prices"):
        matrix.data = chance.lognormal(size=matrix.nnz).round(2) + 0.25
    elif sample.kind == "shuffled":
        order = chance.permutation(matrix.shape[0])
        matrix = matrix[order][:, order]
    elif sample.kind == "dangling":
        matrix = _mostly_dangling(matrix, chance)
    matrix = _without_isolated(matrix, sample.is_bipartite)
    matrix.sort_indices()
    return matrix
