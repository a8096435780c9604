"""`spectra import` beside other loaders, on the same cores, as whole processes."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import importing_inputs as inputs
from markdown_tables import megabytes, print_table
from processes import CORES, keep_to_cores, run, run_spectra, say

INTEGER_LINKS, URL_LINKS = 40_000_000, 10_000_000
STAGES = "startup", "read", "setup", "write"
TABLES = "integers", "urls", "bvgraph", "growth"


class Trial(NamedTuple):
    seconds: float
    peak_bytes: int
    stages: str = ""


def try_spectra(path: Path) -> Trial:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        finished, record = run_spectra("import", path, "-o", Path(folder, "graph.h5"))
    stages = ", ".join(f"{record['seconds'][stage]:.2f}" for stage in STAGES)
    return Trial(finished.seconds, record["peak_memory_bytes"], stages)


def try_peer(peer: str, path: Path) -> Trial:
    return Trial(
        *run(sys.executable, Path(__file__).with_name("importing_peers.py"), peer, path)[:2]
    )


def try_gap(binary: Path, path: Path) -> Trial:
    """With no trials to run, the program only loads the graph."""
    return Trial(*run(binary.resolve(), "-f", path, "-n", 0)[:2])


def best_of(contenders: dict[str, Callable[[], Trial]], repeats: int) -> dict[str, Trial]:
    """They take turns, so that drift meets them all."""
    trials: dict[str, list[Trial]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, attempt in contenders.items():
            trials[name].append(attempt())
            say(f"{name}: {trials[name][-1].seconds:.2f} s")
    return {name: min(each) for name, each in trials.items()}


def compare(title: str, contenders: dict[str, Callable[[], Trial]], repeats: int) -> None:
    best = best_of(contenders, repeats)
    first = next(iter(best.values())).seconds
    rows = [
        [name, f"{t.seconds:.2f}", f"{t.seconds / first:.2f}", megabytes(t.peak_bytes), t.stages]
        for name, t in best.items()
    ]
    print_table(title, ["loader", "seconds", "x first", "MB", ", ".join(STAGES)], rows)


def print_growth(work: Path, repeats: int) -> None:
    """Memory is counted beyond that of a tiny graph, which is the interpreters' own."""
    floor, rows = try_spectra(inputs.integers(work, 10_000)).peak_bytes, []
    for make, most in ((inputs.integers, INTEGER_LINKS), (inputs.urls, URL_LINKS)):
        sizes = {f"{links:,}": links for links in (most // 10, most)}
        runs = {name: partial(try_spectra, make(work, links)) for name, links in sizes.items()}
        for name, trial in best_of(runs, repeats).items():
            memory = f"{(trial.peak_bytes - floor) / sizes[name]:.0f}"
            rows.append([make.__name__, name, f"{trial.seconds:.2f}", memory, trial.stages])
    heading = ["names", "links", "seconds", "bytes a link", ", ".join(STAGES)]
    print_table(f"Ten times the input, beyond {megabytes(floor)} MB", heading, rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=TABLES, default=TABLES)
    add("--gap", type=Path, help="any program of the GAP suite, such as pr")
    add("--bvgraph", type=Path, help="a .graph file with its .offsets, such as cnr-2000.graph")
    add("--copies", type=int, default=12, help="how many copies of that graph make the input")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "spectra-benchmark"),
        help="where prepared files are kept between runs (about 3 GB)")  # fmt: skip
    add("--repeats", type=int, default=3, help="trials of each contender; the best counts")
    arguments = parser.parse_args()
    if min(arguments.repeats, arguments.copies) < 1:
        parser.error("--repeats and --copies must be at least 1")
    for path in filter(None, [arguments.gap, arguments.bvgraph]):
        if not path.is_file():
            parser.error(f"{path}: no such file")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    keep_to_cores()
    work, repeats = arguments.work, arguments.repeats
    work.mkdir(parents=True, exist_ok=True)
    print(f"{CORES} cores, best of {repeats}. Only spectra writes the graph to disk.")
    if "integers" in arguments.tables:
        path = inputs.integers(work, INTEGER_LINKS)
        loaders = {"spectra": try_spectra, "pyarrow + SciPy": partial(try_peer, "pyarrow")}
        loaders |= {"GAP": partial(try_gap, arguments.gap)} if arguments.gap else {}
        contenders = {name: partial(load, path) for name, load in loaders.items()}
        compare(f"{INTEGER_LINKS:,} links between integers", contenders, repeats)
    if "urls" in arguments.tables:
        path = inputs.urls(work, URL_LINKS)
        loaders = {"spectra": try_spectra, "pandas + SciPy": partial(try_peer, "pandas")}
        contenders = {name: partial(load, path) for name, load in loaders.items()}
        compare(f"{URL_LINKS:,} links between URLs", contenders, repeats)
    if "bvgraph" in arguments.tables and arguments.bvgraph:
        paths = inputs.bvgraph_and_text(work, arguments.bvgraph, arguments.copies)
        contenders = {f"spectra, {path.name}": partial(try_spectra, path) for path in paths}
        compare("A BVGraph, and the same graph as text", contenders, repeats)
    if "growth" in arguments.tables:
        print_growth(work, repeats)


if __name__ == "__main__":
    main()
