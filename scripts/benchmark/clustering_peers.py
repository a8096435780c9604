"""The peers of spectra's clustering: `clustering_peers.py METHOD MATRIX.npz NUMBER LABELS.npy`.

Each runs in a process of its own, with the matrix in memory, and prints its time in seconds.
"""

import sys
import time
import warnings

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg
from sklearn.cluster import SpectralClustering, SpectralCoclustering

_REPORT_DENSE_SIZE = 20
_TOO_LARGE_TO_FACTOR = 100_000


def coclustering(matrix: sparse.csr_array, k: int) -> np.ndarray:
    model = SpectralCoclustering(k, random_state=0).fit(matrix)
    return np.append(model.row_labels_, model.column_labels_)


def clustering(matrix: sparse.csr_array, k: int) -> np.ndarray:
    solver = "lobpcg" if matrix.shape[0] > _TOO_LARGE_TO_FACTOR else "arpack"
    options = {"eigen_tol": 1e-3} if solver == "lobpcg" else {}
    model = SpectralClustering(
        k, affinity="precomputed", eigen_solver=solver, random_state=0, **options
    )
    return model.fit_predict(matrix)


def _sides(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray] | None:
    """Which rows and columns go left: a component, or the second singular pair's signs."""
    rows = matrix.shape[0]
    whole = sparse.block_array([[None, matrix], [matrix.T, None]], format="csr")
    count, labels = csgraph.connected_components(whole, directed=False)
    if count > 1:
        left = labels == np.bincount(labels).argmax()
        return left[:rows], left[rows:]
    normalized = matrix * matrix.sum(axis=1)[:, None] ** -0.5 * matrix.sum(axis=0) ** -0.5
    if min(matrix.shape) < _REPORT_DENSE_SIZE:
        u, values, v = np.linalg.svd(normalized.toarray(), full_matrices=False)
    else:
        u, values, v = linalg.svds(normalized.tocsr(), 2, tol=1e-2, rng=0)
    second = np.argsort(-values)[1]
    return (u[:, second] < 0, v[second] < 0) if values[second] > 1e-7 else None


def report(matrix: sparse.csr_array, depth: int) -> np.ndarray:
    """The report's recursion: ARPACK at a loose tolerance, LAPACK for small parts, split at 0."""
    labels, leaves = np.zeros(sum(matrix.shape), int), 0
    work = [(matrix, np.arange(matrix.shape[0]), matrix.shape[0] + np.arange(matrix.shape[1]), 0)]
    while work:
        part, rows, columns, level = work.pop()
        if level < depth and min(part.shape) > 1 and (left := _sides(part)):
            for r, c in (left, (~left[0], ~left[1])):
                work.append((part[r][:, c], rows[r], columns[c], level + 1))
        else:
            labels[rows] = labels[columns] = leaves
            leaves += 1
    return labels


def main() -> None:
    method, source, number, result = sys.argv[1:]
    warnings.simplefilter("ignore")
    matrix = sparse.load_npz(source)
    began = time.perf_counter()
    labels = {"coclustering": coclustering, "clustering": clustering, "report": report}[method](
        matrix, int(number)
    )
    print(time.perf_counter() - began)
    np.save(result, labels)


if __name__ == "__main__":
    main()
