import numpy as np
from mpi4py import MPI

from spectra.clustering.polish import polish
from tests.adjacencies import adjacency_from, by_node, random_graph


def test_batches_of_one_side_move_the_same_on_any_rank_count(comm):
    matrix, results = random_graph(0, 300, density=0.03, weighted=True), []
    start = np.arange(300, dtype=np.uint32) % 8
    for ranks in (comm, MPI.COMM_SELF):
        graph, _ = adjacency_from(ranks, matrix)
        labels = polish(graph, start[graph.tags["node"]], 8, "likelihood", 1)
        results.append(by_node(graph, labels))
        graph.destroy()
    assert np.count_nonzero(results[0] != start) > 100
    assert results[0].tolist() == results[1].tolist()
