"""Check a PageRank result against its stored graph, streaming the links. Uses nothing of spectra's.

For an unweighted graph with integer names, and the default teleport and dangling vectors.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

NODES_AT_A_TIME = 1 << 20


def link_blocks(graph: h5py.File) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The first target of a block, its targets' in-degrees, and its sources."""
    for first in range(0, graph.attrs["nodes"], NODES_AT_A_TIME):
        offsets = graph["offsets"][first : first + NODES_AT_A_TIME + 1]
        yield first, np.diff(offsets), graph["sources"][offsets[0] : offsets[-1]]


def scores_by_id(graph: h5py.File, result: h5py.File) -> np.ndarray:
    names = graph["names"][:]
    by_name = np.full(names.max() + 1, np.nan)
    by_name[result["node"][:]] = result["score"][:]
    return by_name[names]


def residual(graph: h5py.File, scores: np.ndarray, damping: float) -> float:
    """The 1-norm of what one power step changes."""
    degrees = np.zeros(len(scores), np.int64)
    for *_, sources in link_blocks(graph):
        np.add.at(degrees, sources, 1)
    jump = (damping * scores[degrees == 0].sum() + 1 - damping) / len(scores)
    shares, norm = scores / np.maximum(degrees, 1), 0.0
    for first, lengths, sources in link_blocks(graph):
        targets = np.repeat(np.arange(len(lengths)), lengths)
        stepped = damping * np.bincount(targets, shares[sources], len(lengths)) + jump
        norm += np.abs(stepped - scores[first : first + len(lengths)]).sum()
    return norm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("scores", type=Path, help="an .h5 result")
    parser.add_argument("--damping", type=float, default=0.85)
    arguments = parser.parse_args()
    with h5py.File(arguments.graph) as graph, h5py.File(arguments.scores) as result:
        scores = scores_by_id(graph, result)
        norm = residual(graph, scores, arguments.damping)
    print(f"sum {scores.sum():.15f}, residual {norm:.2e}")
    print(f"1-norm error at most {norm / (1 - arguments.damping):.2e}")


if __name__ == "__main__":
    main()
