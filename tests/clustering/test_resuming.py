import pytest
from mpi4py import MPI

from spectra.clustering import recursion, resuming, teams
from spectra.errors import StoppedError
from spectra.formats.checkpoint import Progress
from spectra.graph import locality
from spectra.graph.generators.bids import generate_bids
from spectra.jobs import clustering
from spectra.options import Clustering, Stopping
from spectra.options.checkpointing import Checkpointing
from spectra.parallel.stopping import stop_request
from tests.gathering import gather


@pytest.fixture(autouse=True)
def teamwork(monkeypatch):
    monkeypatch.setattr(teams, "WORK_FOR_A_RANK", 100)
    monkeypatch.setattr(teams, "_WORK_FOR_A_TEAM", 0)
    monkeypatch.setattr(stop_request, "reason", "")


def clustered(comm, stopping, checkpoint=None, core=None):
    """The table, the splits and the top sweep; and how many splits were resumed."""
    graph, saving = generate_bids(comm, 400, 300, 5000, 2)[0], Checkpointing(checkpoint)
    result = clustering.cluster_graph(graph, Clustering(), stopping, core, checkpointing=saving)
    names = "top_sweep/order", "top_sweep/cut", "splits/path"
    columns = result.table | {name: result.annex[name] for name in names if name in result.annex}
    return {name: gather(comm, c) for name, c in columns.items()}, result.figures.get("resumed_at")


def stop_after_the_top_split(comm, checkpoint, core=None):
    stop_request.reason = "SIGUSR1"
    with pytest.raises(StoppedError):
        clustered(comm, Stopping(clusters=4), checkpoint, core)


@pytest.mark.parametrize("stopping", [Stopping(clusters=12), Stopping(depth=4)])
def test_a_tree_stopped_at_every_chance_ends_the_same(comm, folder, monkeypatch, stopping):
    monkeypatch.setattr(recursion, "ROUND_SECONDS", 0)
    bisections, bisect = [], recursion.bisect

    def bisect_and_stop(*arguments):
        bisections.append(1)
        stop_request.reason = "SIGUSR1"
        return bisect(*arguments)

    expected, _ = clustered(comm, stopping)
    monkeypatch.setattr(recursion, "bisect", bisect_and_stop)
    stops = 0
    while stops < 30:
        try:
            found, resumed_at = clustered(comm, stopping, folder / "tree.checkpoint")
            break
        except StoppedError:
            stops += 1
    assert stops > 2
    assert resumed_at > 2
    assert len(bisections) < 45
    assert found == expected


def test_a_sweep_without_origins_is_right_or_left_out(comm, folder, monkeypatch):
    def without_origins(by_node, *rest):
        return Progress({name: by_node[name] for name in ("spot", "key")}, *rest)

    monkeypatch.setattr(resuming, "Progress", without_origins)
    stop_after_the_top_split(comm, folder / "tree.checkpoint")
    expected, _ = clustered(comm, Stopping(clusters=4))
    monkeypatch.setattr(clustering, "_CACHED_NODES", 0)
    monkeypatch.setattr(locality, "_is_scattered", lambda _: True)
    assert clustered(comm, Stopping(clusters=4), folder / "tree.checkpoint") == (expected, 1)
    if comm.size > 1:
        del expected["top_sweep/order"], expected["top_sweep/cut"]
    found = clustered(MPI.COMM_SELF, Stopping(clusters=4), folder / "tree.checkpoint")
    assert found == (expected, 1)


@pytest.mark.parametrize("core", [None, 5])
def test_other_ranks_and_another_numbering_resume_the_same(comm, folder, monkeypatch, core):
    with monkeypatch.context() as patch:
        patch.setattr(clustering, "_CACHED_NODES", 0)
        patch.setattr(locality, "_is_scattered", lambda _: True)
        stop_after_the_top_split(comm, folder / "tree.checkpoint", core)
    expected, _ = clustered(MPI.COMM_SELF, Stopping(clusters=4), None, core)
    assert ("peeled" in expected["status"]) == bool(core)
    for ranks in (comm, MPI.COMM_SELF):
        found = clustered(ranks, Stopping(clusters=4), folder / "tree.checkpoint", core)
        assert found == (expected, 1)
