"""NetworkX graphs. Nothing here imports NetworkX."""

from dataclasses import dataclass, replace
from itertools import chain
from operator import methodcaller
from typing import Any

import numpy as np
import scipy.sparse

from spectra.api.inputs.matrix import HeldMatrix
from spectra.api.inputs.naming import Naming, Side
from spectra.api.inputs.sharing import are_copies
from spectra.api.inputs.stripes import shared_matrix
from spectra.compiled import Flags
from spectra.errors import InputError
from spectra.formats.tabular.batches import shown
from spectra.graph.edges import Edges
from spectra.graph.graph import Graph
from spectra.options import Reading, require
from spectra.parallel.agree import Comm, agreeing, on_root
from spectra.parallel.columns import offsets_of, take
from spectra.parallel.stages import stage

NAME = "the NetworkX graph"
_APPLICABLE = ("--weight", "--unweighted", "--undirected", "--bipartite", "--drop-self-loops")


def _adjacency(graph: Any, reading: Reading) -> Any:
    """As NetworkX weighs it: an edge without the attribute weighs 1, and parallel edges add up."""
    index = {node: k for k, node in enumerate(graph)}
    lists = list(map(dict(graph.adjacency()).__getitem__, graph))
    offsets = offsets_of(np.fromiter(map(len, lists), np.int64))
    ids = np.fromiter(map(index.__getitem__, chain.from_iterable(lists)), np.int64)
    edges = chain.from_iterable(map(methodcaller("values"), lists))
    weight_of = methodcaller("get", None if reading.unweighted else reading.weight or "weight", 1)
    if graph.is_multigraph():
        bundles = list(edges)
        sizes = np.fromiter(map(len, bundles), np.int64)
        offsets, ids = offsets_of(sizes)[offsets], np.repeat(ids, sizes)
        edges = chain.from_iterable(map(methodcaller("values"), bundles))
    try:
        weights = np.fromiter(map(weight_of, edges), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{NAME} has a weight that is no number: {error}") from None
    if not (fine := (weights >= 0) & (weights < np.inf)).all():
        k, nodes = fine.argmin(), list(graph)
        edge = nodes[np.searchsorted(offsets, k, "right") - 1], nodes[ids[k]]
        raise InputError(
            f"{NAME} has the weight {weights[k]} on {edge}, but weights must be finite and not "
            "negative; correct it, or pass --unweighted"
        )
    if reading.weight and len(ids) and not any(reading.weight in e[2] for e in graph.edges.data()):
        raise InputError(f"no edge of {NAME} has the attribute {shown(reading.weight)}")
    return scipy.sparse.csr_array((weights, ids, offsets), (len(graph),) * 2)


def _is_column(graph: Any, matrix: Any) -> Flags:
    """By the attribute that NetworkX's own bipartite functions set, or else by direction."""
    marks = [mark for _, mark in graph.nodes(data="bipartite")]
    if graph.is_directed() and not any(mark is not None for mark in marks):
        return np.bincount(matrix.indices, minlength=len(graph)) > 0
    require(
        all(mark in (0, 1) for mark in marks),
        f"{NAME} does not say which nodes are rows; give each node the attribute 'bipartite', "
        "0 for a row and 1 for a column",
    )
    return np.array(marks, np.bool_)


def _between_sides(graph: Any, matrix: Any, is_column: Flags) -> Any:
    rows, columns = np.flatnonzero(~is_column), np.flatnonzero(is_column)
    forth, back = matrix[rows][:, columns], matrix[columns][:, rows]
    require(
        forth.nnz + back.nnz == matrix.nnz,
        f"{NAME} is not bipartite: it has an edge between two rows or two columns",
    )
    return (forth + back.T).tocsr() if graph.is_directed() else forth


@dataclass
class HeldNetwork:
    """`graph` is None on a rank that has no copy. Collective throughout."""

    comm: Comm
    graph: Any
    naming: Naming

    @classmethod
    def of(cls, comm: Comm, graph: Any) -> "HeldNetwork":
        with agreeing(comm):
            nodes = None if graph is None else Side.of(iter(graph), NAME)
        what, mend = f"the order of the nodes of {NAME}", ", or pass None on all but rank 0"
        if comm.size > 1 and not are_copies(comm, nodes and nodes.fingerprint(), what, mend):
            names = comm.bcast(nodes and nodes.names)
            nodes = nodes or Side.of(names.tolist(), NAME)
        return cls(comm, graph, Naming(known=nodes))

    def _sides(self, is_column: Flags | None) -> list[Side]:
        nodes = self.naming.known
        assert nodes and nodes.objects is not None
        if is_column is None:
            return [nodes]
        groups = np.flatnonzero(~is_column), np.flatnonzero(is_column)
        return [Side(len(each), take(nodes.names, each), nodes.objects[each]) for each in groups]

    def read(self, reading: Reading) -> Edges | Graph:
        comm, graph = self.comm, self.graph
        refused = [flag for flag in reading.given() if flag not in (*_APPLICABLE, "--core")]
        reading.refuse("the graph is NetworkX's", *refused)
        matrix = is_column = None
        with stage(comm, "read"):
            with agreeing(comm):
                if graph is not None:
                    matrix = _adjacency(graph, reading)
                    if reading.two_sided:
                        is_column = _is_column(graph, matrix)
                        matrix = _between_sides(graph, matrix, is_column)
            is_column, is_directed = on_root(comm, lambda: (is_column, graph.is_directed()))
            held = HeldMatrix(comm, shared_matrix(comm, matrix), self.naming, {}, name=NAME)
        undirected = reading.undirected or not is_directed
        return held.with_sides(self._sides(is_column), replace(reading, undirected=undirected))
