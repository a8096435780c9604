import numpy as np
import pytest

from spectra.graph import locality
from spectra.graph.identities import identities_of
from spectra.graph.spreading import adjacency_of
from spectra.jobs import clustering
from spectra.options import Clustering, Stopping
from tests.adjacencies import graph_from, random_graph
from tests.gathering import gather


@pytest.mark.parametrize("rows", [None, 400])
def test_shuffled_groups_come_together_and_are_then_left_alone(comm, monkeypatch, rows):
    monkeypatch.setattr(locality, "_WINDOW", 32)
    groups, is_row = np.random.default_rng(0).permutation(800) // 16, np.arange(800) < (rows or 0)
    may_link = is_row != is_row[:, None] if rows else 1 - np.eye(800)
    graph = graph_from(comm, 1.0 * (groups == groups[:, None]) * may_link, rows)
    given, left_out = adjacency_of(graph, (1, 1), identity=identities_of(graph.nodes, 0))
    found, _ = locality.with_locality(given, left_out)
    assert found is not given
    for side in found.sides:
        in_order = groups[found.tags["node"][side]]
        assert np.count_nonzero(np.diff(in_order)) < 2 * len(set(in_order))
    assert locality.with_locality(found, left_out)[0] is found
    found.destroy()


@pytest.mark.parametrize("rows", [None, 50])
def test_renumbering_changes_no_cluster_and_no_weight(comm, monkeypatch, rows):
    def clustered():
        result = clustering.cluster_graph(
            graph_from(comm, matrix, rows), Clustering(), Stopping(clusters=5)
        )
        return [gather(comm, result.table[name]) for name in ("node", "path")], result

    matrix = random_graph(3, rows or 90, rows and 40, 0.15, weighted=True) / 7  # not exact singles
    monkeypatch.setattr(clustering, "_is_worth_sharing", lambda *_: True)
    expected, _ = clustered()
    monkeypatch.setattr(clustering, "_CACHED_NODES", 0)
    monkeypatch.setattr(locality, "_is_scattered", lambda _: True)
    found, result = clustered()
    assert found == expected
    degrees = np.array(gather(comm, result.annex["weights/degree"]))
    assert np.sort(degrees) == pytest.approx(np.sort(matrix.sum(axis=1)), rel=1e-12)
