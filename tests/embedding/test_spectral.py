"""hits, svd and embed, against dense answers from LAPACK."""

import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import linalg

from spectra.errors import InputError, NotConvergedError
from tests.properties import for_all
from tests.tables import read_rows


def scattered(rows, columns, density, seed=0, weighted=False):
    chance = np.random.default_rng(seed)
    pattern = chance.random((rows, columns)) < density
    return pattern * (chance.lognormal(size=pattern.shape) if weighted else 1.0)


def symmetric(matrix):
    return np.triu(matrix, 1) + np.triu(matrix, 1).T


def dense(graph):
    return nx.to_numpy_array(graph, weight=None)


PIECE = scattered(40, 40, 0.12, weighted=True)
SQUARE = {
    "sparse": scattered(150, 150, 0.015),
    "weighted": scattered(120, 120, 0.05, weighted=True),
    "copies": linalg.block_diag(PIECE, PIECE, 0.9 * PIECE, PIECE),
    "cycle": np.roll(np.eye(100), 1, axis=1),
    "tiny": scattered(7, 7, 0.3),
    "stars": linalg.block_diag(*[np.outer(np.eye(5)[0], np.ones(5))] * 70, np.ones((2, 2))),
}
UNDIRECTED = {
    "grid": dense(nx.grid_2d_graph(12, 12)),
    "cycle": dense(nx.cycle_graph(130)),
    "cube": dense(nx.hypercube_graph(7)),
    "star": dense(nx.star_graph(90)),
    "weighted": 1e-3 * symmetric(scattered(100, 100, 0.1, weighted=True)),
    "apart": linalg.block_diag(symmetric(PIECE), [[0]], symmetric(PIECE), dense(nx.path_graph(30))),
    "crumbs": symmetric(scattered(140, 140, 0.012)),
    "tiny": linalg.block_diag(dense(nx.cycle_graph(8)), [[0]]),
}


@pytest.fixture
def run(spectra, write, folder):
    """run(command, matrix, flags) gives the record, and the table's numbers in the nodes' order."""

    def run_on(command, matrix, flags="", in_order=True):
        entries = [f"{i + 1} {j + 1} {float(matrix[i, j])!r}" for i, j in np.argwhere(matrix)]
        head = "%%MatrixMarket matrix coordinate real general"
        if np.isin(matrix, (0, 1)).all():
            head, entries = head.replace("real", "pattern"), [e[:-4] for e in entries]
        size = f"{matrix.shape[0]} {matrix.shape[1]} {len(entries)}"
        path = write("matrix.mtx", "\n".join([head, size, *entries, ""]))
        sides = ["--bipartite"] * (matrix.shape[0] != matrix.shape[1])
        record = spectra(command, path, *sides, *flags.split(), "-o", folder / "result.tsv")
        rows = read_rows(folder / "result.tsv")
        if not in_order:
            return record, rows
        rows.sort(key=lambda row: (row.get("side") == "column", int(row["node"])))
        names = [name for name in rows[0] if name not in ("side", "node")]
        return record, np.array([[float(row[name]) for name in names] for row in rows])

    return run_on


def assert_eigenvectors(matrix, vectors, values):
    """Orthonormal, and each within 1e-8 of the eigenspace of its value."""
    spectrum, basis = np.linalg.eigh(matrix)
    assert np.abs(vectors.T @ vectors - np.eye(len(values))).max() < 1e-8
    others = np.abs(spectrum[:, None] - values) > 1e-9 * np.abs(spectrum).max()
    assert np.linalg.norm(basis.T @ vectors * others, axis=0).max() < 1e-8


def kleinberg(matrix):
    values, basis = np.linalg.eigh(matrix @ matrix.T)
    top = basis[:, values > values[-1] * (1 - 1e-11)]
    hubs = top @ top.sum(axis=0)
    return np.column_stack([hubs / hubs.sum(), hubs @ matrix / (hubs @ matrix).sum()])


@pytest.mark.parametrize("name", SQUARE)
def test_hits_is_the_limit_from_equal_scores(run, name):
    record, scores = run("hits", SQUARE[name])
    assert scores.min() >= 0
    assert np.abs(scores.sum(axis=0) - 1).max() < 1e-11
    error = np.abs(scores - kleinberg(SQUARE[name])).sum(axis=0).max()
    assert error <= max(record["error_estimate"], 1e-11) <= 1e-8


def test_hits_tells_nearly_equal_components_apart(run):
    _, scores = run("hits", linalg.block_diag(PIECE, (1 + 1e-6) * PIECE))
    assert not scores[:40].any()
    assert np.abs(scores[40:] - kleinberg(PIECE)).sum(axis=0).max() < 1e-8


def test_hits_of_a_bipartite_graph(run):
    matrix = scattered(90, 20, 0.2)
    _, scores = run("hits", matrix)
    square = np.block([[np.zeros((90, 90)), matrix], [np.zeros((20, 110))]])
    assert np.abs(scores - kleinberg(square)).sum(axis=0).max() < 1e-8


def test_hits_puts_the_best_first_and_equals_by_name(run):
    _, rows = run("hits", SQUARE["cycle"], "--top 3", in_order=False)
    assert [row["node"] for row in rows] == ["1", "2", "3"]
    assert list(rows[0]) == ["node", "hub", "authority"]
    for column, by in enumerate(("hub", "authority")):
        _, rows = run("hits", SQUARE["weighted"], f"--top 5 --by {by}", in_order=False)
        best = np.argsort(-kleinberg(SQUARE["weighted"])[:, column])[:5] + 1
        assert [int(row["node"]) for row in rows] == best.tolist()


def test_hits_matches_published_answers(run, data):
    cases = json.loads((data / "reference/pagerank_hits_cases.json").read_text())["cases"]
    for case in (each for each in cases if each["kind"] == "hits"):
        matrix = np.zeros((case["n"], case["n"]))
        for source, target, *weight in case["edges"]:
            matrix[source, target] += weight[0] if weight else 1
        _, scores = run("hits", matrix)
        scores /= getattr(scores, case["norm"])(axis=0)
        expected = np.column_stack([case["expected"]["hub"], case["expected"]["authority"]])
        assert np.abs(scores - expected).max() < case["abs_tol"]


def check_svd(run, matrix, count, flags=""):
    record, table = run("svd", matrix, f"--dimensions {count} {flags}")
    (rows, columns), values = matrix.shape, np.array(record["values"])
    left, right = np.hsplit(table, 2) if rows == columns else np.vsplit(table, [rows])
    if "--normalize" in flags:
        sums = np.outer(matrix.sum(axis=1), matrix.sum(axis=0))
        matrix = matrix / np.sqrt(np.where(sums, sums, 1))
    exact = linalg.svdvals(matrix)
    assert np.abs(values - exact[:count]).max() <= 1e-11 * exact[0]
    joined = np.block([[np.zeros((rows, rows)), matrix], [matrix.T, np.zeros((columns, columns))]])
    assert_eigenvectors(joined, np.vstack([left, right]) / 2**0.5, values)
    assert np.abs(left.T @ left - np.eye(count)).max() < 1e-8
    assert (left.max(axis=0) >= -left.min(axis=0) * (1 - 1e-5)).all()
    return table


@pytest.mark.parametrize("flags", ["", "--normalize"])
@pytest.mark.parametrize("name", SQUARE)
def test_svd_of_a_square_matrix(run, name, flags):
    check_svd(run, SQUARE[name], 7, flags)


@pytest.mark.parametrize("flags", ["", "--normalize"])
@pytest.mark.parametrize("shape", [(400, 90), (90, 130), (4, 300)])
def test_svd_of_a_bipartite_graph(run, shape, flags):
    check_svd(run, scattered(*shape, 0.06, weighted=True), 4, flags)


@pytest.mark.parametrize("size", [12, 110])
def test_svd_goes_past_the_rank(run, size):
    matrix = scattered(size, 3, 0.7, weighted=True) @ scattered(3, size + 1, 0.9, 1, weighted=True)
    check_svd(run, matrix, 6)


@pytest.mark.parametrize("shape", [(5, 7), (70, 90)])
def test_svd_of_normalized_bicliques_has_only_the_known_values(run, shape):
    check_svd(run, linalg.block_diag(np.ones(shape), np.ones((3, 2))), 5, "--normalize")


@pytest.mark.parametrize("size", [20, 100])
def test_svd_finds_small_values_beside_huge_ones(run, size):
    matrix = scattered(size, size + 5, 0.2, weighted=True)
    matrix[3, 4], matrix[7, 1] = 1e7, 3e4
    check_svd(run, matrix, 5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_svd_scales_with_the_weights(run, unit):
    record, plain = run("svd", PIECE, "--dimensions 3")
    _, scaled = run("svd", unit * PIECE, "--dimensions 3 --scale")
    assert np.abs(scaled / unit - plain * np.tile(record["values"], 2)).max() < 1e-10


@for_all(
    examples=12,
    size=st.integers(1, 45),
    copies=st.integers(1, 4),
    density=st.sampled_from([0.0, 0.03, 0.1, 1.0]),
    count=st.integers(1, 9),
    flags=st.sampled_from(["", "--normalize"]),
)
def test_svd_of_any_copies(run, size, copies, density, count, flags):
    matrix = linalg.block_diag(*[scattered(size, size + 2, density, count)] * copies)
    check_svd(run, matrix, min(count, size * copies), flags)


def check_embedding(run, matrix, count, kind, flags=""):
    flags = f"--dimensions {count} --laplacian {kind} {flags}"
    if kind == "directed":
        record, x = run("embed", matrix, flags)
        matrix = matrix - np.diag(matrix.diagonal())
        out = matrix.sum(axis=1, keepdims=True)
        walk = np.where(out, 0.85 * matrix / np.where(out, out, 1), 0)
        walk += (1 - walk.sum(axis=1, keepdims=True)) / len(walk)
        scores = linalg.null_space(walk.T - np.eye(len(walk)))
        flows = scores / scores.sum() * walk
        matrix = (flows + flows.T) / 2
    elif matrix.shape[0] == matrix.shape[1]:
        record, x = run("embed", np.triu(matrix), flags)
    else:
        record, x = run("embed", matrix, flags)
        rows, columns = matrix.shape
        matrix = np.pad(matrix, ((0, columns), (rows, 0)))
        matrix = matrix + matrix.T
    degrees = matrix.sum(axis=1)
    roots = np.sqrt(np.where((degrees > 0) & (kind != "combinatorial"), degrees, 1))
    laplacian = (np.diag(degrees) - matrix) / np.outer(roots, roots)
    exact = np.linalg.eigvalsh(laplacian)
    expected = exact[exact > 1e-11] if "--skip-zeros" in flags else exact[1:]
    assert np.abs(record["values"] - expected[:count]).max() <= 1e-10 * exact[-1]
    assert_eigenvectors(laplacian, roots[:, None] * x, np.array(record["values"]))
    assert np.abs(roots**2 @ x).max() < 1e-7
    return x


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("name", UNDIRECTED)
def test_embed(run, name, kind):
    check_embedding(run, UNDIRECTED[name], 8, kind)


@pytest.mark.parametrize("name", ["apart", "crumbs", "tiny"])
def test_embed_can_skip_the_zeros(run, name):
    check_embedding(run, UNDIRECTED[name], 4, "normalized", "--skip-zeros")


@pytest.mark.parametrize("name", ["sparse", "copies", "cycle", "tiny"])
def test_embed_by_the_directed_laplacian(run, name):
    check_embedding(run, SQUARE[name], 4, "directed")


def test_the_directed_laplacian_resolves_a_small_gap(run):
    stars = [dense(nx.star_graph(size)) for size in (30, 30, 29, 5, 5)]
    check_embedding(run, linalg.block_diag(*stars), 3, "directed", "--order random")


def test_without_links_the_directed_laplacian_is_all_teleportation(run):
    check_embedding(run, np.eye(9), 3, "directed")


@pytest.mark.parametrize(
    ("name", "kind", "flags"),
    [
        ("cycle", "normalized", ""),
        ("apart", "combinatorial", ""),
        ("crumbs", "normalized", "--skip-zeros"),
    ],
)
def test_embed_by_multigrid(run, monkeypatch, name, kind, flags):
    monkeypatch.setattr("spectra.embedding.coordinates._SOLVE_COST", 0)
    check_embedding(run, UNDIRECTED[name], 5, kind, flags)


def test_embed_drops_self_loops(run):
    matrix = UNDIRECTED["weighted"]
    _, looped = run("embed", np.triu(matrix) + np.diag(np.arange(100.0)))
    assert np.abs(looped - check_embedding(run, matrix, 2, "normalized")).max() < 1e-7


def test_embed_a_bipartite_graph(run):
    check_embedding(run, scattered(70, 50, 0.1), 3, "normalized")


@pytest.mark.parametrize("layout", ["--order random", "--partition 2d", "--partition rows"])
def test_repeated_values_get_the_same_vectors_in_any_layout(run, layout):
    wide = linalg.block_diag(*[scattered(30, 40, 0.15)] * 3)
    for command, matrix, flags in (
        ("embed", UNDIRECTED["grid"], "--dimensions 4"),
        ("embed", linalg.block_diag(*[np.ones((3, 3))] * 40), "--laplacian directed"),
        ("svd", SQUARE["copies"], "--dimensions 5"),
        ("svd", wide, "--dimensions 5 --normalize"),
        ("hits", SQUARE["copies"], ""),
    ):
        _, usual = run(command, matrix, flags)
        assert np.abs(run(command, matrix, f"{flags} {layout}")[1] - usual).max() < 1e-7


@pytest.mark.parametrize(
    ("command", "matrix", "flags", "message"),
    [
        ("hits", np.zeros((3, 3)), "", "no links"),
        ("svd", np.ones((2, 5)), "--dimensions 3", "only 2 singular values"),
        ("svd", PIECE, "--dimensions 0", "must be from 1"),
        ("embed", np.ones((3, 3)), "--dimensions 3", "only 2 coordinates"),
        ("embed", np.zeros((4, 4)), "--skip-zeros", "only 0 eigenvalues"),
        ("embed", np.ones((2, 5)), "--laplacian directed", "bipartite"),
    ],
)
def test_what_cannot_be_given_is_refused(run, command, matrix, flags, message):
    with pytest.raises(InputError, match=message):
        run(command, matrix, flags)


def test_too_few_products_leave_no_result(run, folder):
    with pytest.raises(NotConvergedError, match="--max-iterations"):
        run("embed", UNDIRECTED["cycle"], "--max-iterations 5")
    assert not (folder / "result.tsv").exists()
