"""Exact PageRank vectors, and how many steps each method needs to come close. Uses no spectra."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from pagerank_peers import DAMPING, TOLERANCE, Links, Scores
from scipy import sparse

REFERENCE_ERROR = 1e-12


def _transposed(links: Links) -> Any:
    ends = links.targets, links.sources
    return sparse.csr_array((np.ones(len(links.sources)), ends), (links.nodes, links.nodes))


def _power_iterates(matrix: Any) -> Iterator[Scores]:
    count, shares = matrix.shape[0], DAMPING / np.maximum(matrix.sum(axis=0), 1)
    scores = np.full(count, 1 / count)
    while True:
        yield scores
        scores = matrix @ (scores * shares)
        scores += (1 - scores.sum()) / count


def _exact(matrix: Any) -> Scores:
    """A power step shrinks the error by the damping factor, so its length bounds what is left."""
    longest = REFERENCE_ERROR * (1 - DAMPING) / DAMPING
    steps = pairwise(_power_iterates(matrix))
    return next(new for old, new in steps if np.abs(new - old).sum() < longest)


def _steps_needed(iterates: Iterator[Scores], exact: Scores) -> tuple[int, float]:
    errors = (float(np.abs(scores / scores.sum() - exact).sum()) for scores in iterates)
    return next((steps, error) for steps, error in enumerate(errors) if error <= TOLERANCE)


def _sweep(offsets: NDArray[Any], sources: NDArray[Any], degrees: Scores, shares: Scores) -> None:
    for node in range(len(shares)):
        incoming = 0.0
        for link in range(offsets[node], offsets[node + 1]):
            incoming += shares[sources[link]]
        shares[node] = ((1 - DAMPING) / len(shares) + DAMPING * incoming) / degrees[node]


def _gauss_seidel_iterates(matrix: Any) -> Iterator[Scores]:
    """Sweeps in node order from the uniform vector, in which dangling nodes lose their score."""
    degrees, sweep = np.maximum(matrix.sum(axis=0), 1), numba.njit(_sweep)
    shares = 1 / len(degrees) / degrees
    while True:
        yield shares * degrees
        sweep(matrix.indptr, matrix.indices, degrees, shares)


def calibrate(links: Links) -> tuple[Scores, dict[str, float]]:
    """The exact scores, and the fewest steps that bring each method within the tolerance.

    GAP's `pr` drops self-loops and prints only five scores. Its sweeps are therefore repeated here,
    on one thread, and their normalized scores compared with the exact ones of the graph it holds.
    """
    matrix = _transposed(links)
    exact = _exact(matrix)
    power_steps, _ = _steps_needed(_power_iterates(matrix), exact)
    kept = links.sources != links.targets
    nodes = 1 + int(max(links.sources.max(), links.targets.max()))
    matrix = _transposed(Links(nodes, links.sources[kept], links.targets[kept]))
    gap_steps, gap_error = _steps_needed(_gauss_seidel_iterates(matrix), _exact(matrix))
    return exact, {"power_steps": power_steps, "gap_steps": gap_steps, "gap_error": gap_error}
