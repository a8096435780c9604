"""PageRank by a dense solve, which shares no code with spectra."""

import numpy as np


def google_matrix(count, links, damping=0.85, teleport=None, dangling=None):
    """Links are (source, target[, weight]), and repeats add up."""
    v = np.ones(count) if teleport is None else np.array(teleport, float)
    u = v if dangling is None else np.array(dangling, float)
    steps = np.zeros((count, count))
    for source, target, *weight in links:
        steps[source, target] += weight[0] if weight else 1
    steps[steps.sum(1) == 0] = u
    steps /= steps.sum(1, keepdims=True)
    return damping * steps.T, (1 - damping) * v / v.sum()


def dense_pagerank(count, links, **settings):
    follow, jump = google_matrix(count, links, **settings)
    return np.linalg.solve(np.eye(count) - follow, jump)


def power_steps(count, links, steps, **settings):
    follow, jump = google_matrix(count, links, **settings)
    scores = jump / jump.sum()
    for _ in range(steps):
        scores = follow @ scores + jump
    return scores
