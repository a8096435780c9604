"""The peak memory of the largest rank, as ranks are added. More ranks than cores will do."""

import argparse
import tempfile
from pathlib import Path

from markdown_tables import megabytes, print_table
from processes import run

RANKS = 1, 2, 4, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("links", type=Path, help="an edge list to import and rank")
    parser.add_argument("bids", type=Path, help="a stored bipartite graph to co-cluster")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store, result = Path(folder, "graph.h5"), Path(folder, "result.h5")
        jobs = [
            ["import", arguments.links, "-o", store],
            ["pagerank", store, "-o", result],
            ["cocluster", arguments.bids, "--depth", 3, "-o", result],
        ]
        rows = []
        for job in jobs:
            runs = [run("mpiexec", "-n", ranks, "spectra", *job, threads=1) for ranks in RANKS]
            rows.append([str(job[0]), *(megabytes(each.peak_bytes) for each in runs)])
    print_table("Peak MB of the largest rank", ["ranks", *map(str, RANKS)], rows)


if __name__ == "__main__":
    main()
