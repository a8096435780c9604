"""Co-clustering and clustering. Quality is the mean conductance, and the NMI where classes exist.

No peer is ruled out for its quality, so each ratio is against the fastest, however it clusters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from contest import Answer, Contest, Options, Verdict
from gallery import Sample

Solve = Callable[[], Answer]
_REPORT_DENSE_SIZE = 20
_TOO_LARGE_TO_FACTOR = 100_000


def _links(sample: Sample) -> Any:
    """Without self-loops, and with the 32-bit indices that scikit-learn asks for."""
    from scipy import sparse

    matrix = sample.matrix()
    if not sample.is_bipartite:
        matrix = (matrix - sparse.diags_array(matrix.diagonal())).tocsr()
    lists = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sparse.csr_matrix(lists, matrix.shape)


def scikit_learn(sample: Sample, options: Options) -> Solve:
    """SpectralCoclustering, or SpectralClustering."""
    from sklearn.cluster import SpectralClustering, SpectralCoclustering

    matrix, k = _links(sample), options["clusters"]

    def cocluster() -> Answer:
        model = SpectralCoclustering(k, random_state=0).fit(matrix)
        return {"cluster": np.append(model.row_labels_, model.column_labels_)}

    is_large = matrix.shape[0] > _TOO_LARGE_TO_FACTOR
    solver = {"eigen_solver": "lobpcg", "eigen_tol": 1e-3} if is_large else {}
    model = SpectralClustering(k, affinity="precomputed", random_state=0, **solver)
    return cocluster if sample.is_bipartite else lambda: {"cluster": model.fit_predict(matrix)}


def scikit_network(sample: Sample, options: Options) -> Solve:
    """Its spectral embedding, then one run of k-means.

    Two sides get log K dimensions, as in SpectralCoclustering, and one side gets K - 1.
    """
    from sklearn.cluster import KMeans
    from sknetwork.embedding import Spectral

    matrix, k, two_sided = _links(sample), options["clusters"], sample.is_bipartite

    def solve() -> Answer:
        model = Spectral((k - 1).bit_length() if two_sided else k - 1)
        model.fit(matrix, force_bipartite=two_sided)
        sides = [model.embedding_row_, model.embedding_col_] if two_sided else [model.embedding_]
        return {"cluster": KMeans(k, n_init=1, random_state=0).fit_predict(np.vstack(sides))}

    return solve


def _sides(matrix: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Which rows and columns go left: a component, or the second singular pair's signs."""
    from scipy import sparse
    from scipy.sparse import csgraph, linalg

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


def scipy(sample: Sample, options: Options) -> Solve:
    """The report's recursion: ARPACK at a loose tolerance, LAPACK for small parts, split at 0."""
    matrix, depth = sample.matrix(), options.get("depth", np.inf)
    _sides(matrix[:2, :2])  # imports its libraries

    def solve() -> Answer:
        labels, leaves = np.zeros(sum(matrix.shape), int), 0
        work = [(matrix, *np.split(np.arange(len(labels)), matrix.shape[:1]), 0)]
        while work:
            part, rows, columns, level = work.pop()
            if level < depth and min(part.shape) > 1 and (left := _sides(part)):
                for r, c in (left, (~left[0], ~left[1])):
                    work.append((part[r][:, c], rows[r], columns[c], level + 1))
            else:
                labels[rows] = labels[columns] = leaves
                leaves += 1
        return {"cluster": labels}

    return solve


def judge(sample: Sample, _: Options, answer: Answer) -> Verdict:
    """From the labels alone."""
    from sklearn.metrics import normalized_mutual_info_score

    links, labels = _links(sample).tocoo(), answer["cluster"] + 1  # 0 for none
    ends = labels[links.row], labels[links.col + links.shape[0] * sample.is_bipartite]
    volumes, cuts = (
        sum(np.bincount(end, weights, labels.max() + 1)[1:] for end in ends)
        for weights in (links.data, links.data * (ends[0] != ends[1]))
    )
    quality = f"{np.mean(cuts[volumes > 0] / volumes[volumes > 0]):#.3g}"
    if classes := sample.classes():
        quality += f", NMI {normalized_mutual_info_score(classes, labels[: len(classes)]):.3f}"
    return Verdict(quality)


def _into(command: str, clusters: int, *graphs: str, **options: object) -> Contest:
    peers = {"scikit-learn": scikit_learn, "scikit-network": scikit_network}
    return Contest(command, graphs, peers, judge, {"clusters": clusters} | options)


_PUBLIC = ["cstr", "yahoo", "classic3", "20newsgroups", "gowalla"]
CONTESTS = [
    _into("cocluster", 3, "classic3"),
    _into("cocluster", 4, "cstr"),
    _into("cocluster", 16, "gowalla"),
    _into("cocluster", 20, "20newsgroups"),
    _into("cocluster", 32, "yahoo", "bids-small", "bids-medium", "prices-medium", "bids-large"),
    _into("cocluster", 64, "20newsgroups", "gowalla"),
    Contest("cocluster", _PUBLIC, {"SciPy": scipy}, judge, {"min_size": 1, "polish": "none"}),
    Contest("cocluster", ["bids-medium", "bids-large"], {"SciPy": scipy}, judge, {"depth": 8}),
    _into("cluster", 12, "football"),
    _into("cluster", 42, "email-Eu-core"),
    _into("cluster", 16, "facebook", "mesh-medium"),
    _into("cluster", 8, "4elt", "com-dblp", polish="cut"),
    _into("cluster", 32, "4elt", polish="cut"),
]
