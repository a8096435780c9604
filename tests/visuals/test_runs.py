"""Pictures that compare runs. Their inputs are small, so ranks do not matter to them."""

import json

import pytest

from spectra.errors import InputError
from tests.visuals.drawing import ALONE, draw, edge_list, lines, market, run

COSTS = "strategy,rows_imbalance,nnz_imbalance,words,max_messages\nrows,1,3,9,2\n2d,2,1,0,0\n"


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def record(file):
    def write(name, ranks, solve=1, flags="", **figures):
        figures |= {
            "command": "pagerank",
            "arguments": f"pagerank {name}.h5 {flags} -o{name}.tsv --record={name}.json".split(),
            "ranks": ranks,
            "edges": 9,
            "seconds": {"setup": 1, "solve": solve, "total": solve + 5},
        }
        return file(f"{name}.json", json.dumps(figures))

    return write


def bars(figure):
    labels = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    return labels, [[bar.get_width() for bar in axes.patches] for axes in figure.axes]


def test_a_bench_draws_alike_from_its_record_and_its_history(tmp_path, file):
    history, record = tmp_path / "history.csv", tmp_path / "record.json"
    options = "--solver", "power", "--damping", 0.5, "--damping", 0.9, "-o", tmp_path / "s.tsv"
    graph = file("g.tsv", edge_list(market()))
    run("bench", "solvers", graph, *options, "--history", history, "--record", record)
    runs = json.loads(record.read_text())["runs"]
    for path in (record, history):
        picture = draw(ALONE, "convergence", path)
        for drawn, x in zip(lines(picture.figure), ("iterations", "seconds"), strict=True):
            expected = [[each[f"history_{x}"], each["history"]] for each in runs]
            assert [line.T.tolist() for line in drawn[:2]] == expected
        assert [trace.label for trace in picture.data[""]] == ["damping 0.5", "damping 0.9"]


def test_errors_that_no_logarithmic_axis_has_are_left_out(file):
    for last, expected in (("nan", []), ("0.5", [[3, 0.5]])):
        path = file("h.tsv", f"iteration\tseconds\terror\n1\t1\t0\n2\t2\tinf\n3\t3\t{last}\n")
        assert lines(draw(ALONE, "convergence", path).figure)[0][0].tolist() == expected


def test_scaling_takes_the_best_time_on_each_rank_count(file, record):
    table = file("b.tsv", "ranks\tsetup_seconds\tsolve_seconds\n2\t1\t11\n8\t1\t3\n")
    for paths in ([record("a", 8, 4), record("b", 2, 11), record("c", 8, 3, "-q")], [table]):
        drawn = lines(draw(ALONE, "scaling", *paths).figure)
        assert [each[0][:, 1].tolist() for each in drawn] == [[12, 4], [1, 3], [1, 0.75]]


def test_scaling_does_not_compare_unlike_jobs(record):
    paths = [
        record("a", 1, 7, "--iterations 9 --reverse", converged=False),
        record("b", 2, 3, "--reverse --iterations=9", converged=False),
        record("c", 2, 0, "--tol 0.1"),
    ]
    curves = {each.label: each.seconds.tolist() for each in draw(ALONE, "scaling", *paths).data}
    assert curves["--iterations 9 --reverse, setup and solve"] == [8, 4]
    assert curves["--tol 0.1, setup and solve"] == [1]
    for other, message in [
        (paths[0], "the same flags, on another rank count"),
        (record("d", 4, converged=False), "d.json has a run that gave up"),
        (record("e", 4, resumed_at=7), "e.json has a run that .* was resumed"),
    ]:
        with pytest.raises(InputError, match=message):
            draw(ALONE, "scaling", paths[2], other)


def test_a_table_of_costs_is_drawn_as_it_stands(file):
    drawn = bars(draw(ALONE, "load", file("costs.csv", COSTS)).figure)
    assert drawn == (["rows", "2d"], [[1, 2], [3, 1], [9, 0], [2, 0]])


def test_loads_on_different_rank_counts_say_so(tmp_path, monkeypatch, file, record):
    monkeypatch.chdir(tmp_path)
    predicted = record("p", 1, parts=64, strategies=[{"strategy": "nnz", "words": 7}])
    figure = draw(ALONE, "load", predicted).figure
    assert (figure.axes[0].get_title("left"), bars(figure)) == ("on 64 ranks", (["nnz"], [[7]]))
    scaling = file("s.tsv", "ranks\twords\tsetup_seconds\tsolve_seconds\n1\t0\t1\t5\n4\t6\t1\t2\n")
    assert bars(draw(ALONE, "load", scaling).figure) == (["1 rank", "4 ranks"], [[0, 6], [5, 2]])
    paths = [path.relative_to(tmp_path) for path in (predicted, file("c.csv", COSTS))]
    assert bars(draw(ALONE, "load", *paths).figure)[0] == [
        "p.json: nnz",
        "c.csv: rows",
        "c.csv: 2d",
    ]
