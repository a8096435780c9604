"""PageRank by a dense solve, which shares no code with spectra, and problems to try it on."""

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


def random_problem(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 30))
    links = random.integers(0, count, (random.integers(0, 3 * count), 2)).tolist()
    if random.random() < 0.5:
        links = [(*link, 10.0 ** random.integers(-6, 6)) for link in links]
    vectors = {}
    for name in ("teleport", "dangling", "start"):
        if random.random() < 0.5:
            vectors[name] = random.random(count) * (random.random(count) < 0.3)
            vectors[name][random.integers(count)] += 1
    return count, links, vectors
