"""Jobs that cannot fit are refused before they allocate, and those that can are not."""

import json
import re

import pytest

from spectra.errors import InputError
from spectra.formats.sizes import GraphSize
from spectra.jobs.memory import RANK, demand
from spectra.jobs.room import check_room
from spectra.options import Distribution, Ranking
from spectra.options.benchmarking import Benchmarking
from spectra.parallel.hosts import cgroup_limits, survey_hosts
from tests.launching import launch


def test_the_nodes_that_a_refusal_names_are_enough(comm, monkeypatch):
    size = GraphSize(70 * 10**6, 10**9)
    monkeypatch.setenv("SPECTRA_HOST_GB", "4")
    with pytest.raises(InputError, match=r"allows 4\.0 GB on 1 host") as refusal:
        check_room(comm, "pagerank", size)
    nodes, ranks = map(
        int, re.search(r"(\d+) such nodes \((\d+) ranks", str(refusal.value)).groups()
    )
    assert ranks == nodes * comm.size
    assert 4e9 >= comm.size * demand("pagerank", size).proposal(ranks) > 2e9
    monkeypatch.setenv("SPECTRA_HOST_GB", "12")
    check_room(comm, "pagerank", size)


def test_too_many_links_for_a_rank_name_the_ranks_needed(comm):
    with pytest.raises(InputError, match="4 or more ranks"):
        check_room(comm, "pagerank", GraphSize(1_400_000_000, 6_600_000_000))


def test_generate_and_stored_graphs_are_checked(spectra, folder, monkeypatch):
    graph = folder / "graph.h5"
    spectra("generate", "web", "--vertices", 100, "--edges", 500, "-o", graph)
    monkeypatch.setenv("SPECTRA_HOST_GB", "8")
    with pytest.raises(InputError, match="such nodes"):
        spectra("generate", "web", "--vertices", 10**8, "--edges", 2 * 10**9, "-o", graph)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    monkeypatch.delenv("SPECTRA_HOST_GB")
    with pytest.raises(InputError, match=r"500 links.*the SLURM job allows 0\.05 GB"):
        spectra("pagerank", graph)


def test_a_bench_is_sized_for_its_costliest_method():
    size = GraphSize(70 * 10**6, 10**9)
    solvers, scaling = (demand("bench", size, [k, Benchmarking()]) for k in ("solvers", "scaling"))
    costliest = demand("pagerank", size, [Ranking(solver="gmres", preconditioner="bjacobi")])
    assert scaling.usual < costliest.usual < solvers.usual


def test_a_partitioner_is_given_room_and_plain_ranges_need_none():
    size = GraphSize(70 * 10**6, 10**9)
    default, ranges, scotch = (
        demand("pagerank", size, [Distribution(name)]).usual for name in (None, "nnz", "graph")
    )
    assert default == ranges < scotch / 2


def test_slurm_may_count_memory_by_the_core_or_give_all_of_it(comm, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert survey_hosts(comm)[0].memory_set_by != "the SLURM job"
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert [(host.ranks, host.memory) for host in survey_hosts(comm)] == [(comm.size, 300 << 20)]


def test_limits_are_found_above_the_own_control_group(tmp_path):
    files = {
        "job/step/memory.max": "max",
        "job/memory.max": 7,
        "memory/old/memory.limit_in_bytes": 9,
    }
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert list(cgroup_limits("3:cpu:/job\n4:memory:/old\n0::/job/step\n", tmp_path)) == [9, 7]


def test_the_model_brackets_real_runs(tmp_path):
    graph, record = tmp_path / "graph.h5", tmp_path / "run.json"
    for command, options in (
        (["generate", "web", "--vertices", 10**6, "--edges", 5 * 10**6, "-o", graph], []),
        (["pagerank", graph, "--top", 1, "--tol", 0.01], [Ranking()]),
    ):
        assert launch("spectra", *command, "--record", record).returncode == 0
        needed = demand(command[0], GraphSize(10**6, 5 * 10**6), options)
        peak = json.loads(record.read_text())["peak_memory_bytes"]
        assert RANK.least + needed.least < peak < needed.proposal(1)
