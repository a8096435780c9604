"""Each quicker way gives what the plain way would."""

import numpy as np
import pytest
from hypothesis import strategies as st
from mpi4py import MPI
from scipy.sparse import csgraph

from spectra.clustering import flooding, polish, recursion, sweep, teams
from spectra.clustering.choices import choose
from spectra.clustering.cuts import Floors
from spectra.errors import InputError
from spectra.jobs.clustering import cluster_graph
from spectra.linalg.laplacian import Laplacian
from spectra.options import Clustering, Stopping
from tests.adjacencies import adjacency_from, by_node, graph_from, random_graph
from tests.gathering import gather
from tests.properties import for_all


def whole_result(comm, matrix, rows=None, clusters=7, **method):
    graph = graph_from(comm, matrix, rows)
    result = cluster_graph(graph, Clustering(**method), Stopping(clusters=clusters))
    columns = result.table | {name: result.annex[name] for name in ("splits/path", "splits/cut")}
    return {name: gather(comm, column) for name, column in columns.items()}


@pytest.mark.parametrize("objective", ["normalized", "ratio", "quotient", "min"])
@for_all(examples=6, seed=st.integers(0, 999), share=st.sampled_from([0, 0.02, 0.3, 0.5]))
def test_narrowing_keeps_the_best_cut(comm, objective, seed, share):
    matrix = random_graph(seed, 40, 50, 0.15, weighted=seed % 2)
    graph, _ = adjacency_from(comm, matrix, 40)
    x = np.random.default_rng(seed).normal(size=90).round(1 + seed % 3)
    cuts = sweep.Sweep(Laplacian(graph), x[graph.tags["node"]], graph.tags["identity"])
    choice = "sweep", objective, Floors(1 + seed % 4, share, an_edge=True)
    expected = cuts.best(*choice)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "FEW_NODES", 0)
        patch.setattr(sweep, "_WORTH_GATHERING", 20)
        assert cuts.best(*choice) == expected
    graph.destroy()


@for_all(examples=10, seed=st.integers(0, 999))
def test_a_flood_fills_one_component_of_each_group(comm, seed):
    matrix = random_graph(seed, 24, density=0.25, connected=False)
    groups = np.random.default_rng(seed).integers(0, 3, 24).astype(np.uint8)
    graph, _ = adjacency_from(comm, matrix)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flooding, "_MOST_PASSES", 30)
        wet = by_node(graph, flooding.flooded(graph, groups[graph.tags["node"]]).wet)
    graph.destroy()
    pieces = csgraph.connected_components(matrix * (groups == groups[:, None]))[1]
    for group in set(groups) - {0}:
        (piece,) = set(pieces[wet == group])
        assert ((wet == group) == (pieces == piece)).all()
        assert (groups[wet == group] == group).all()


@for_all(examples=5, seed=st.integers(0, 999))
def test_nodes_that_rest_from_the_start_would_have_stayed(comm, seed):
    random, blocks = np.random.default_rng(seed), np.arange(60) % 3
    across = random_graph(seed + 1, 60, density=0.03, connected=False)
    matrix = np.where(blocks == blocks[:, None], random_graph(seed, 60, weighted=True), across)
    labels = np.where(random.random(60) < 0.1, random.integers(0, 3, 60), blocks).astype(np.uint32)
    graph, _ = adjacency_from(comm, matrix)
    polisher = polish._Polisher(graph, labels[graph.tags["node"]], 3, "likelihood", 1)
    everyone = np.arange(graph.count, dtype=np.uint32)
    choices = by_node(graph, choose(graph, everyone, polisher.labels, polisher._scoring(0))[0])
    is_resting = by_node(graph, polisher.patience > 0)
    graph.destroy()
    assert is_resting.sum() > 20
    assert (choices == labels)[is_resting].all()


@pytest.mark.parametrize("seed", range(3))
def test_floods_and_caution_change_no_cluster(monkeypatch, seed):
    matrix = random_graph(seed, 300, 200, 0.008, connected=False)
    expected = whole_result(MPI.COMM_SELF, matrix, 300, 12)
    monkeypatch.setattr(flooding, "_MOST_PASSES", 0)
    assert whole_result(MPI.COMM_SELF, matrix, 300, 12) == expected
    monkeypatch.setattr(recursion, "_DARING", 1)
    found = whole_result(MPI.COMM_SELF, matrix, 300, 12, polish="none")
    assert found["splits/path"] == expected["splits/path"]


@pytest.mark.parametrize("method", [{}, {"laplacian": "directed"}])
def test_a_small_graph_is_left_to_one_rank(comm, monkeypatch, method):
    matrix = random_graph(2, 80, density=0.08, weighted=not method)
    alone = whole_result(comm, matrix, **method)
    with pytest.raises(InputError, match="at most"):
        whole_result(comm, matrix, clusters=81)
    monkeypatch.setattr(teams, "_WORK_FOR_A_TEAM", 0)
    together = whole_result(comm, matrix, **method)
    assert together.pop("splits/cut") == pytest.approx(alone.pop("splits/cut"))
    assert together == alone
