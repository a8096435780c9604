"""spectra's clustering beside scikit-learn and SciPy, on the same cores: speed, quality, memory."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import clustering_peers
import h5py
import numpy as np
from markdown_tables import megabytes, print_table
from processes import CORES, keep_to_cores, run, run_spectra, say
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score

# By name: the file, the file of its rows' classes, and the numbers of clusters to ask for.
TWO_SIDED = {
    "classic3": ("bipartite/classic3/classic3.mtx.gz", "labels.txt", [3]),
    "cstr": ("bipartite/cstr/cstr.mtx.gz", "labels.txt", [4]),
    "yahoo": ("bipartite/yahoo/bids.tsv.gz", None, [32]),
    "20newsgroups": ("bipartite/20newsgroups/20newsgroups.mtx.gz", "labels.txt", [16, 20, 32, 64]),
    "gowalla": ("bipartite/gowalla/gowalla.tsv.gz", None, [16, 32, 64]),
}
ONE_SIDED = {
    "football": ("undirected/football/football.tsv", "football.labels.tsv", [12]),
    "email-Eu-core": (
        "undirected/email-Eu-core/email-Eu-core.txt",
        "email-Eu-core-department-labels.txt",
        [42],
    ),
    "4elt": ("undirected/meshes/4elt.graph", None, [8, 32]),
    "com-dblp": ("undirected/com-dblp/dblp.csv.gz", None, [8]),
}
MARKETS = [(127_000, 145_000, 3_100_000), (1_270_000, 1_450_000, 31_000_000)]
WHOLE_TREE = 10**6  # a depth that no tree reaches


class Trial(NamedTuple):
    seconds: float
    labels: np.ndarray


@dataclass
class Workload:
    """A stored graph, and the same as a SciPy matrix for the peers."""

    store: Path
    classes: Path | None = None

    @cached_property
    def contents(self) -> dict[str, Any]:
        with h5py.File(self.store) as file:
            count, sources = file.attrs["nodes"], file["sources"][:].astype(np.int32)
            weights = file["weights"][:] if "weights" in file else np.ones(len(sources))
            lists = weights, sources, file["offsets"][:].astype(np.int32)
            links, rows = sparse.csr_array(lists, (count, count)).T.tocsr(), file.attrs.get("rows")
            keys = _keys(file["names"], np.arange(count) >= (rows or count))
        sparse.save_npz(self.store.with_suffix(".npz"), links[:rows, rows:], compressed=False)
        return {"links": links + links.T if rows else links, "rows": rows, "keys": keys}

    def ours(self, *flags: object) -> tuple[Trial, dict[str, Any]]:
        tree = self.store.with_suffix(".tree.h5")
        command = "cocluster" if self.contents["rows"] else "cluster"
        record = run_spectra(command, self.store, *flags, "-o", tree)[1]
        with h5py.File(tree) as file:
            is_column = np.array(_values(file["side"])) == b"column" if "side" in file else False
            by_key = dict(zip(_keys(file["node"], is_column), file["cluster"][:], strict=True))
        labels = np.array([by_key[key] for key in self.contents["keys"]])
        return Trial(record["seconds"]["setup"] + record["seconds"]["solve"], labels), record

    def theirs(self, method: str, number: int) -> Trial:
        matrix, result = (self.store.with_suffix(ending) for ending in (".npz", ".npy"))
        finished = run(sys.executable, clustering_peers.__file__, method, matrix, number, result)
        return Trial(float(finished.output.split()[-1]), np.load(result))

    def quality(self, labels: np.ndarray) -> list[str]:
        """Mean conductance, and NMI against the published classes: from the labels alone."""
        links = self.contents["links"].tocoo()
        ends = labels[links.row] + 1
        volumes = np.bincount(ends, links.data)[1:]
        cuts = np.bincount(ends, links.data * (labels[links.col] + 1 != ends))[1:]
        conductance = f"{np.mean(cuts[volumes > 0] / volumes[volumes > 0]):.4f}"
        if self.classes is None:
            return [conductance, ""]
        classes = [line.split()[-1] for line in self.classes.read_text().splitlines()]
        return [conductance, f"{normalized_mutual_info_score(classes, labels[: len(classes)]):.3f}"]


def _values(item: Any) -> list[Any]:
    if not isinstance(item, h5py.Group):
        return item[:].tolist()
    data, offsets = item["bytes"][:].tobytes(), item["offsets"][:]
    return [data[start:stop] for start, stop in pairwise(offsets)]


def _keys(names: Any, is_column: Any) -> list[tuple[Any, bool]]:
    values = _values(names)
    return list(zip(values, np.broadcast_to(is_column, len(values)).tolist(), strict=True))


def imported(name: str, data: Path, work: Path) -> Workload:
    source, classes, _ = (TWO_SIDED | ONE_SIDED)[name]
    flags = ["--bipartite"] if name in TWO_SIDED else ["--undirected", "--drop-self-loops"]
    if not (store := work / f"{name}.h5").exists():
        run_spectra("import", data / source, *flags, "--order", "file", "-o", store)
    return Workload(store, classes and (data / source).with_name(classes))


def race(graph: Workload, flags: list[object], method: str, number: int, repeats: int) -> list[str]:
    """Best times, in turns, and each side's quality."""
    trials = [(graph.ours(*flags)[0], graph.theirs(method, number)) for _ in range(repeats)]
    ours, theirs = (
        min(side, key=lambda trial: trial.seconds) for side in zip(*trials, strict=True)
    )
    cells = [graph.store.stem, " ".join(map(str, flags)), f"{ours.seconds:.3f}"]
    cells += [f"{theirs.seconds:.3f}", f"{theirs.seconds / ours.seconds:.1f}"]
    for trial in (ours, theirs):
        cells += [str(len(set(trial.labels) - {-1})), *graph.quality(trial.labels)]
    say(" ".join(cells))
    return cells


def races(table: str, data: Path, work: Path, repeats: int) -> Iterator[list[str]]:
    for name, (_, classes, counts) in (ONE_SIDED if table == "cluster" else TWO_SIDED).items():
        graph = imported(name, data, work)
        if table == "tree":
            yield race(graph, ["--min-size", 1, "--polish", "none"], "report", WHOLE_TREE, 1)
            continue
        polish = ["--polish", "cut"] if table == "cluster" and classes is None else []
        method, turns = ("clustering", 1) if table == "cluster" else ("coclustering", repeats)
        yield from (race(graph, ["--clusters", k, *polish], method, k, turns) for k in counts)


def markets(work: Path) -> Iterator[list[str]]:
    """Time and memory as the market grows. The first run, on a tiny one, gives the floor."""
    floor = None
    for rows, columns, edges in [(100, 100, 1000), *MARKETS]:
        store, truth = work / f"bids-{edges}.h5", work / f"bids-{edges}.truth.h5"
        if not store.exists():
            size = "--vertices", f"{rows}x{columns}", "--edges", edges
            run_spectra("generate", "bids", *size, "--truth", truth, "-o", store)
        graph = Workload(store)
        trial, record = graph.ours("--depth", 8)
        if floor is None:
            floor = record["peak_memory_bytes"]
            continue
        with h5py.File(truth) as file:
            planted = [path[:8].decode() for path in _values(file["path"])]
        used = record["peak_memory_bytes"] - floor
        cells = [f"{rows:,} x {columns:,}", f"{edges:,}", f"{trial.seconds:.2f}"]
        cells += [f"{1e9 * trial.seconds / edges / 8:.1f}", megabytes(used), f"{used / edges:.0f}"]
        yield [*cells, f"{normalized_mutual_info_score(planted, trial.labels):.3f}"]


def main() -> None:
    titles = {
        "cocluster": "cocluster against SpectralCoclustering",
        "tree": "The whole tree against the report's recursion in SciPy",
        "cluster": "cluster against SpectralClustering",
        "markets": "Generated markets, to depth 8",
    }
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of public data sets: see docs/benchmarks.md")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "spectra-benchmark"))
    add("--repeats", type=int, default=3, help="trials against SpectralCoclustering")
    add("--tables", nargs="+", choices=list(titles), default=list(titles))
    arguments = parser.parse_args()
    keep_to_cores()
    (work := arguments.work).mkdir(parents=True, exist_ok=True)
    print(f"{CORES} cores. Seconds are `setup` + `solve`, and the peer's `fit`.")
    for table in arguments.tables:
        if table == "markets":
            heading = ["nodes", "edges", "seconds", "ns an edge and level", "MB", "bytes an edge"]
            print_table(titles[table], [*heading, "NMI"], list(markets(work)))
            continue
        heading = ["data", "flags", "seconds", "peer's", "ratio", "K", "conductance", "NMI"]
        rows = list(races(table, arguments.data, work, arguments.repeats))
        print_table(titles[table], [*heading, "peer's K", "conductance", "NMI"], rows)


if __name__ == "__main__":
    main()
