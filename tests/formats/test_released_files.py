"""Files that a release wrote from the samples. Never remake them: each must keep opening."""

from pathlib import Path

import pytest

from spectra.parallel.agree import on_root
from tests.launching import ROOT
from tests.tables import read_rows

VERSION_1 = Path(__file__).with_name("version-1")


def test_a_graph_holds_its_links(spectra, folder):
    spectra("export", VERSION_1 / "graph.h5", "-o", folder / "links.csv")
    exported, original = (
        {(row, column, float(weight)) for row, column, weight in map(dict.values, read_rows(path))}
        for path in (folder / "links.csv", ROOT / "samples/bids.csv")
    )
    assert exported == original


def test_a_result_holds_its_scores(spectra, folder):
    flags = "--start", VERSION_1 / "scores.h5", "-o", folder / "scores.tsv"
    assert spectra("pagerank", ROOT / "samples/links.csv", *flags)["iterations"] == 0


def test_a_tree_holds_its_clusters(spectra, folder):
    spectra("describe", VERSION_1 / "tree.h5", "--top", 1, "-o", folder / "clusters.tsv")
    found = [(row["path"], row["top_rows"]) for row in read_rows(folder / "clusters.tsv")]
    assert found == [
        ("L", "refinance"),
        ("RL", "toner"),
        ("RRL", "gift basket"),
        ("RRR", "car hire"),
    ]


@pytest.mark.parametrize(
    ("name", "job", "steps"),
    [
        ("scores", ["pagerank", ROOT / "samples/links.csv"], 3),
        ("tree", ["cocluster", ROOT / "samples/bids.csv", "--clusters", 4], 1),
    ],
)
def test_a_checkpoint_resumes(spectra, comm, folder, name, job, steps):
    checkpoint = folder / "checkpoint"
    on_root(comm, lambda: checkpoint.write_bytes((VERSION_1 / f"{name}.checkpoint").read_bytes()))
    record = spectra(*job, "--checkpoint", checkpoint, "-o", folder / "resumed.tsv")
    assert record["resumed_at"] == steps
    spectra(*job, "-o", folder / "fresh.tsv")
    resumed, fresh = (
        {row["node"]: row.get("path") or float(row["score"]) for row in read_rows(folder / file)}
        for file in ("resumed.tsv", "fresh.tsv")
    )
    assert resumed == pytest.approx(fresh, abs=2e-8)
