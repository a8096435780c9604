"""The truncated singular value decomposition, from the eigenvectors of the Gram matrix."""

from functools import partial

import numpy as np

from spectra.compiled import Array, Doubles, Flags, Hashes
from spectra.embedding.vectors import Pieces, Vectors, orthonormal, signs
from spectra.graph.components import Components
from spectra.graph.edges import Nodes
from spectra.graph.graph import Graph
from spectra.graph.identities import draws, identities_of
from spectra.graph.rearrange import reversed_links
from spectra.linalg.links import LinkMatrix
from spectra.linalg.spectrum import Operator, largest_pairs
from spectra.options import require
from spectra.options.spectral import Decomposition
from spectra.parallel.agree import Comm, anywhere, totals
from spectra.parallel.stages import stage

_LOPSIDED = 3  # with this many sources to a target, it pays to work on the targets' side


def _known_vectors(matrix: LinkMatrix, sums: Doubles, identities: Hashes, count: int) -> Array:
    """A normalized matrix has the value 1 for each component, with the roots of its sums."""
    pattern = matrix.pattern()
    vectors = Pieces(Components(pattern), sums, identities).largest(count)
    pattern.destroy()
    return vectors


def _nonzero_triplets(matrix: LinkMatrix, identities: Hashes, options: Decomposition) -> Vectors:
    """`x` is on the sources' side."""
    count = min(options.dimensions, matrix.rows.total, matrix.columns.total)
    identities, known = matrix.on_columns(identities), np.empty((0, matrix.columns.count))
    scales = factors = None
    if options.normalize:
        row_sums = matrix.multiply(np.ones(matrix.columns.count))
        sums = matrix.multiply_transposed(np.ones(matrix.rows.count))
        faintest = min(sums.min(initial=1), row_sums.min(initial=1))
        require(
            not anywhere(matrix.comm, faintest < 1e-150),
            "the weights span too many powers of ten to be normalized; try --unweighted",
        )
        scales, factors = sums**-0.5, 1 / row_sums
        known = _known_vectors(matrix, sums, identities, count)
    gram = partial(matrix.gram, scales=scales, factors=factors)
    operator = Operator(matrix.columns, gram, options.max_iterations, float(options.normalize))
    start = partial(draws, identities)
    found = largest_pairs(operator, start, count - len(known), options.tol, known)
    values = np.sqrt(np.append(np.ones(len(known)), found.values))
    x, y = (np.empty((len(values), matrix.nodes.owners.count)) for _ in range(2))
    images = np.empty((len(values), matrix.rows.count))
    for k, vector in enumerate([*known, *found.vectors]):
        x[k] = matrix.from_columns(vector)
        matrix.multiply(vector, scales, images[k])
    images /= values[:, None]
    if factors is not None:
        images *= np.sqrt(factors)
    # The image of a small value's vector carries the rounding errors of the large ones.
    for k, image in enumerate(orthonormal(matrix.comm, images)):
        y[k] = matrix.from_rows(image)
    unit = 1.0 if options.normalize else matrix.unit
    return Vectors(unit * values, x, y, found.error, operator.products)


def _completed(comm: Comm, vectors: Array, identities: Hashes, side: Flags, count: int) -> Array:
    """Past the rank, any orthonormal vectors will do. These come from the nodes' names."""
    if len(vectors) == count:
        return vectors
    more = [side * draws(identities, 2 * count + k) for k in range(len(vectors), count)]
    return orthonormal(comm, np.vstack([vectors, *more]))


def singular_vectors(graph: Graph, options: Decomposition) -> tuple[Nodes, Vectors]:
    """Collective. Consumes the graph. Of the matrix that has a row for each source."""
    comm, count = graph.comm, options.dimensions
    with stage(comm, "setup"):
        linking = np.count_nonzero(graph.out_degrees), np.count_nonzero(np.diff(graph.offsets))
        sources, targets = totals(comm, *linking)
        is_reversed = sources > _LOPSIDED * targets
        matrix = LinkMatrix(reversed_links(graph) if is_reversed else graph)
        nodes, identities = matrix.nodes, identities_of(matrix.nodes, 0)
    with stage(comm, "solve"):
        values, x, y, error, products = _nonzero_triplets(matrix, identities, options)
        matrix.destroy()
        assert y is not None
        left, right = (y, x) if is_reversed else (x, y)
        is_row = ~nodes.is_column()
        left = _completed(comm, left, identities, is_row, count)
        is_column = is_row if nodes.row_count is None else ~is_row
        right = _completed(comm, right, identities, is_column, count)
        values, factors = np.pad(values, (0, count - len(values))), signs(comm, left)
        for vectors in (left, right):
            vectors *= factors * values[:, None] if options.scale else factors
            vectors += 0.0  # no negative zeros
        if nodes.row_count is None:
            return nodes, Vectors(values, left, right, error, products)
        left += right
        return nodes, Vectors(values, left, None, error, products)
