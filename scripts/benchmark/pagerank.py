"""spectra's PageRank beside its peers, on the same cores, each to a true 1-norm error of 1e-8."""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pagerank_peers
from markdown_tables import megabytes, print_table
from pagerank_inputs import GENERATED, Workload, from_file, generated
from pagerank_peers import PEERS, TOLERANCE
from processes import CORES, Finished, keep_to_cores, run, run_spectra, say
from pyarrow import csv

BYTES_A_LINK, BYTES_A_NODE = 5, 64
TABLES = "solve", "whole", "memory"
TITLES = {"solve": "Graph in memory: setup and solve", "whole": "Whole process: text in, table out"}
GAP_NOTE = (
    "GAP drops self-loops and writes no table. Its error is that of the same sweeps repeated "
    "on one thread, normalized, against the exact scores of the graph without self-loops."
)


class Trial(NamedTuple):
    seconds: float
    steps: str
    error: float
    peak_bytes: int


def error_of(graph: Workload, result: Path) -> float:
    """The true error of a result file, which is then deleted."""
    if result.suffix == ".npy":
        scores = np.load(result)
        nodes = np.arange(len(scores))
    elif result.suffix == ".h5":
        with h5py.File(result) as file:
            nodes, scores = file["node"][:], file["score"][:]
    else:
        table = csv.read_csv(result, parse_options=csv.ParseOptions(delimiter="\t"))
        nodes, scores = table["node"].to_numpy(), table["score"].to_numpy()
    result.unlink()
    return graph.error(nodes, scores)


def seconds_of(finished: Finished, job: str) -> float:
    if job == "whole":
        return finished.seconds
    return min(map(float, re.findall(r"Trial Time:\s*(\S+)", finished.output)))


def try_spectra(graph: Workload, job: str) -> Trial:
    source, ending = ("el", "tsv") if job == "whole" else ("h5", "h5")
    result = graph.file(f"scores.{ending}")
    finished, record = run_spectra("pagerank", graph.file(source), "-o", result)
    stages = record["seconds"]
    seconds = finished.seconds if job == "whole" else stages["setup"] + stages["solve"]
    error = error_of(graph, result)
    return Trial(seconds, str(record["matvecs"]), error, record["peak_memory_bytes"])


def try_peer(peer: str, graph: Workload, job: str) -> Trial:
    steps = graph.calibration()["power_steps"]
    result = graph.file("scores.tsv" if job == "whole" else "scores.npy")
    arguments = peer, job, graph.file("el"), graph.size()[0], steps, result
    finished = run(sys.executable, pagerank_peers.__file__, *arguments)
    shown = "" if peer == "igraph" else str(steps)
    return Trial(seconds_of(finished, job), shown, error_of(graph, result), finished.peak_bytes)


def try_gap(binary: Path, graph: Workload, job: str) -> Trial:
    steps, error = (graph.calibration()[key] for key in ("gap_steps", "gap_error"))
    trials = 1 if job == "whole" else 2
    finished = run(binary.resolve(), "-f", graph.file("el"), "-i", steps, "-t", 0, "-n", trials)
    return Trial(seconds_of(finished, job), str(steps), error, finished.peak_bytes)


def compare(
    graph: Workload, job: str, contenders: dict[str, Callable[[Workload, str], Trial]], repeats: int
) -> list[list[str]]:
    """A row for each contender's best trial. They take turns, so that drift meets them all."""
    graph.calibration()
    trials: dict[str, list[Trial]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, attempt in contenders.items():
            trials[name].append(attempt(graph, job))
            say(f"{graph.name}, {job}, {name}: {trials[name][-1].seconds:.3f} s")
    ours, rows = min(trials["spectra"]), []
    for name, best in sorted(((n, min(each)) for n, each in trials.items()), key=lambda x: x[1]):
        error = f"{best.error:.1e}" + ("" if best.error <= TOLERANCE else " (too large)")
        timing = f"{best.seconds:.3f}", f"{best.seconds / ours.seconds:.2f}"
        rows.append([graph.name, name, *timing, best.steps, error, megabytes(best.peak_bytes)])
    return rows


def print_memory(graphs: list[Workload], work: Path) -> None:
    """Our peak on each stored graph, less that on a tiny one: the interpreters' own."""
    floor, rows = try_spectra(generated("tiny", work), "solve").peak_bytes, []
    for graph in graphs:
        nodes, links = graph.size()
        used = try_spectra(graph, "solve").peak_bytes - floor
        allowed = BYTES_A_LINK * links + BYTES_A_NODE * nodes
        sizes = f"{nodes:,}", f"{links:,}", megabytes(used), megabytes(allowed)
        rows.append([graph.name, *sizes, f"{used / allowed:.2f}"])
    target = f"{BYTES_A_LINK} a link + {BYTES_A_NODE} a node, MB"
    title = f"Peak memory, beyond the {megabytes(floor)} MB that a tiny graph takes"
    print_table(title, ["graph", "nodes", "links", "MB", target, "ratio"], rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, peers = parser.add_argument, [*PEERS, "gap"]

    def add_choice(flag: str, choices: list[str], default: list[str]) -> None:
        def chosen(text: str) -> list[str]:
            if unknown := set(names := text.replace(",", " ").split()) - set(choices):
                parser.error(f"{flag}: {unknown.pop()} is not one of {','.join(choices)}")
            return names

        add(flag, type=chosen, default=default, help=f"some of {','.join(choices)}, or ''")

    add("files", nargs="*", type=Path, metavar="GRAPH_FILE", help="more graphs to rank")
    add("--gap", type=Path, help="the GAP suite's pr, built with ScoreT and kDamp as double")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "spectra-benchmark"),
        help="where prepared files are kept between runs (about 1.5 GB)")  # fmt: skip
    add("--repeats", type=int, default=3, help="trials of each contender; the best counts")
    add_choice("--generated", list(GENERATED), ["web", "rmat"])
    add_choice("--tables", list(TABLES), list(TABLES))
    add_choice("--peers", peers, peers)
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    for path in filter(None, [arguments.gap, *arguments.files]):
        if not path.is_file():
            parser.error(f"{path}: no such file")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    keep_to_cores()
    (work := arguments.work).mkdir(parents=True, exist_ok=True)
    graphs = [from_file(path, work) for path in arguments.files]
    graphs += [generated(name, work) for name in arguments.generated]

    contenders: dict[str, Callable[[Workload, str], Trial]] = {"spectra": try_spectra}
    contenders |= {peer: partial(try_peer, peer) for peer in arguments.peers if peer in PEERS}
    print(f"{CORES} cores, best of {arguments.repeats}.")
    if "gap" in arguments.peers:
        print(GAP_NOTE if arguments.gap else "GAP is left out: --gap gave no binary of its pr.")
        contenders |= {"gap": partial(try_gap, arguments.gap)} if arguments.gap else {}

    heading = ["graph", "tool", "seconds", "x spectra", "passes", "true error", "process MB"]
    for job in filter(TITLES.__contains__, arguments.tables):
        rows = [row for g in graphs for row in compare(g, job, contenders, arguments.repeats)]
        print_table(TITLES[job], heading, rows)
    if "memory" in arguments.tables:
        print_memory(graphs, work)


if __name__ == "__main__":
    main()
