import time

import networkx
import pytest

from spectra.cli.main import execute
from tests.tables import read_scores

GRAPH = networkx.gnm_random_graph(4000, 12_000, seed=1, directed=True)


@pytest.fixture(scope="session")
def links(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "links.txt"
    networkx.write_edgelist(GRAPH, path, data=False)
    return path


@pytest.fixture(scope="session")
def assert_ranked(links):
    """assert_ranked(path) holds a table of scores against an independent answer."""
    graph = networkx.read_edgelist(links, create_using=networkx.DiGraph)
    expected = networkx.pagerank(graph, tol=1e-15, max_iter=1000)

    def check(path):
        scores = read_scores(path)
        assert scores.keys() == expected.keys()
        assert sum(abs(scores[name] - expected[name]) for name in scores) <= 1e-8

    return check


@pytest.fixture(scope="session")
def run_here():
    """run_here(*arguments) runs a command in this process, on one rank."""
    return lambda *arguments: execute([*map(str, arguments), "--quiet"], time.perf_counter())
