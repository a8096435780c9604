"""Answers that owe nothing to spectra."""

import numpy as np


def pagerank_of(matrix, teleport=None, dangling=None, damping=0.85):
    """By a dense solve."""
    dense = np.array(matrix.todense() if hasattr(matrix, "todense") else matrix, float)
    teleport = np.ones(len(dense)) if teleport is None else np.array(teleport, float)
    dense[dense.sum(axis=1) == 0] = teleport if dangling is None else dangling
    walk = dense / dense.sum(axis=1, keepdims=True)
    system = np.eye(len(dense)) - damping * walk.T
    return np.linalg.solve(system, (1 - damping) * teleport / teleport.sum())


def is_close(scores, exact):
    return len(scores) == len(exact) and np.abs(scores - exact).sum() < 1e-8


def same_groups(labels, others):
    pairs = set(zip(labels, others, strict=True))
    return len(pairs) == len(set(labels)) == len(set(others))
