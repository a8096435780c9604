"""PageRank by other Python libraries, each run as a process of its own:

    pagerank_peers.py PEER solve GRAPH.el NODES STEPS SCORES.npy   prints the seconds of the solve
    pagerank_peers.py PEER whole GRAPH.el NODES STEPS SCORES.tsv   text in, sorted table out

A peer is a function that builds its graph, with the in-links and out-degrees that a stored graph
has, and returns the solve. It takes exactly the steps it is given, so it pays for no stopping test
that it can leave out. Each imports its own library, so that no process pays for another's.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from processes import CORES
from pyarrow import csv

DAMPING, TOLERANCE = 0.85, 1e-8
WARM_RUNS, WARMING_SECONDS = 3, 3.0  # a quick solve is repeated, and its best time counts
Scores: TypeAlias = NDArray[np.float64]
Solve: TypeAlias = Callable[[int], Any]


class Links(NamedTuple):
    nodes: int
    sources: NDArray[np.int32]
    targets: NDArray[np.int32]

    @classmethod
    def read(cls, path: Path, nodes: int) -> "Links":
        types = {"source": pa.int32(), "target": pa.int32()}
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=list(types), block_size=1 << 22),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[]),
        )
        return cls(nodes, table["source"].to_numpy(), table["target"].to_numpy())

    def shares(self) -> Scores:
        """The part of a node's score that each of its links carries."""
        degrees = np.bincount(self.sources, minlength=self.nodes)
        return np.where(degrees > 0, DAMPING / np.maximum(degrees, 1), 0)


def scipy_peer(path: Path, nodes: int) -> Solve:
    """The power method. SciPy's product has one thread, so each core gets a band of rows."""
    from scipy import sparse

    links = Links.read(path, nodes)
    ends, shares = (links.targets, links.sources), links.shares()
    matrix = sparse.csr_array((np.ones(len(links.sources)), ends), (nodes, nodes))
    cuts = np.searchsorted(matrix.indptr, np.arange(1, CORES) * matrix.nnz // CORES)
    bands = [matrix[start:stop] for start, stop in pairwise([0, *cuts, nodes])]

    def solve(steps: int) -> Scores:
        scores, sent = np.full(nodes, 1 / nodes), np.empty(nodes)
        with ThreadPoolExecutor(CORES) as pool:
            for _ in range(steps):
                np.multiply(scores, shares, out=sent)
                np.concatenate(list(pool.map(lambda band: band @ sent, bands)), out=scores)
                scores += (1 - scores.sum()) / nodes
        return scores

    return solve


def graphblas_peer(path: Path, nodes: int) -> Solve:
    """The power method, on a matrix that stores no values."""
    import graphblas as gb  # type: ignore[import-untyped]

    links = Links.read(path, nodes)
    matrix = gb.Matrix.from_coo(links.targets, links.sources, 1.0, nrows=nodes, ncols=nodes)
    matrix.wait()
    shares = gb.Vector.from_dense(dense := links.shares())
    followed = gb.Vector.from_dense(DAMPING * (dense > 0))

    def solve(steps: int) -> Scores:
        scores, sent = gb.Vector.from_dense(np.full(nodes, 1 / nodes)), gb.Vector(float, nodes)
        for _ in range(steps):
            sent << scores.ewise_mult(shares)
            scores[:] = (1 - scores.inner(followed).value) / nodes
            scores(gb.binary.plus) << matrix.mxv(sent, gb.semiring.plus_second)
        return scores.to_dense()

    return solve


def igraph_peer(path: Path, nodes: int) -> Solve:
    """PRPACK, whose tolerance is fixed, and tighter than the one asked for."""
    import igraph  # type: ignore[import-untyped]

    graph = igraph.Graph.Read_Edgelist(str(path), directed=True)
    graph.add_vertices(nodes - graph.vcount())
    return lambda _: graph.pagerank(damping=DAMPING)


def networkit_peer(path: Path, nodes: int) -> Solve:
    """The power method."""
    import networkit as nk  # type: ignore[import-untyped]

    links = Links.read(path, nodes)
    ends = links.sources.astype(np.uint64), links.targets.astype(np.uint64)
    graph = nk.GraphFromCoo(ends, n=nodes, directed=True)

    def solve(steps: int) -> list[float]:
        sinks = nk.centrality.SinkHandling.DistributeSinks
        ranking = nk.centrality.PageRank(graph, DAMPING, tol=0, distributeSinks=sinks)
        ranking.maxIterations = steps
        return ranking.run().scores()

    return solve


PEERS = {
    "igraph": igraph_peer,
    "graphblas": graphblas_peer,
    "scipy": scipy_peer,
    "networkit": networkit_peer,
}


def time_solve(solve: Solve, steps: int, output: Path) -> None:
    seconds: list[float] = []
    while len(seconds) < WARM_RUNS and sum(seconds) < WARMING_SECONDS:
        began = time.perf_counter()
        scores = solve(steps)
        seconds.append(time.perf_counter() - began)
    np.save(output, scores)
    print(f"Trial Time: {min(seconds)}")  # as GAP says it


def write_ranking(solve: Solve, steps: int, output: Path) -> None:
    scores = np.asarray(solve(steps))
    order = np.argsort(-scores)
    table = pa.table({"node": order, "score": scores[order]})
    csv.write_csv(table, output, csv.WriteOptions(delimiter="\t", batch_size=1 << 16))


if __name__ == "__main__":
    peer, job, graph_file, node_count, step_count, score_file = sys.argv[1:]
    finish = {"solve": time_solve, "whole": write_ranking}[job]
    finish(PEERS[peer](Path(graph_file), int(node_count)), int(step_count), Path(score_file))
