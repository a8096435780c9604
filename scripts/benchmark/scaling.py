"""Both main jobs as ranks are added, on generated graphs and on all the cores of this host."""

import argparse
import os
import tempfile
from pathlib import Path

from markdown_tables import megabytes, print_table
from processes import run_spectra, say


def _cell(job: list[object], ranks: int, turns: int) -> str:
    runs = [run_spectra(*job, ranks=ranks) for _ in range(turns)]
    stages = [record["seconds"] for _, record in runs]
    say(f"{job[0]} on {ranks}: {stages}")
    seconds = min(each["setup"] + each["solve"] for each in stages)
    return f"{seconds:.3g} s, {megabytes(runs[0][0].peak_bytes)} MB"


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--links", type=int, default=200_000_000, help="of the graphs to rank")
    add("--bids", type=int, default=32_000_000, help="of the market to co-cluster")
    add("--ranks", type=int, nargs="+", default=[1 << k for k in range(cores.bit_length())])
    add("--turns", type=int, default=1, help="the best counts")
    asked = parser.parse_args()
    jobs = {
        "web": (asked.links // 14, asked.links, ["pagerank"]),
        "rmat": (asked.links // 14, asked.links, ["pagerank"]),
        "bids": (f"{asked.bids // 24}x{asked.bids // 21}", asked.bids, ["cocluster", "--depth", 6]),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        store, result = Path(folder, "graph.h5"), Path(folder, "result.h5")
        for kind, (nodes, links, (command, *flags)) in jobs.items():
            size = "--vertices", nodes, "--edges", links
            run_spectra("generate", kind, *size, "-o", store, ranks=max(asked.ranks))
            job = [command, store, *flags, "-o", result]
            cells = [_cell(job, ranks, asked.turns) for ranks in asked.ranks]
            rows.append([f"`{command}`, {kind}, {links / 1e6:g}M links", *cells])
    title = "`setup` + `solve`, and the peak memory of the largest rank"
    print_table(title, ["Ranks", *map(str, asked.ranks)], rows)


if __name__ == "__main__":
    main()
