"""Graph partitioning by PT-Scotch, through PETSc, inside one process."""

import ctypes
import os

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Indices, Longs
from spectra.linalg.assembling import aij_matrix


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if code := getattr(library, function)(*arguments):
        raise PETSc.Error(code)


def _configure(partitioning: PETSc.MatPartitioning, weights: Longs, parts: int) -> None:
    """petsc4py wraps none of these calls. Its module leads to the libraries that it links."""
    library, handle = ctypes.CDLL(PETSc.__file__), ctypes.c_void_p(partitioning.handle)
    narrow, copy = weights.astype(PETSc.IntType), ctypes.c_void_p()
    size = ctypes.c_size_t(narrow.nbytes)
    # PETSc frees the weights, so it has to allocate them.
    _call(library, "PetscMallocA", 1, 0, 0, b"spectra", b"spectra", size, ctypes.byref(copy))
    ctypes.memmove(copy, narrow.ctypes.data, narrow.nbytes)
    _call(library, "MatPartitioningSetVertexWeights", handle, copy)
    _call(library, "MatPartitioningSetUseEdgeWeights", handle, 1)
    count = np.ctypeslib.as_ctypes_type(PETSc.IntType)(parts)
    _call(library, "MatPartitioningSetNParts", handle, count)
    # The same parts every time, whatever ran before and however many cores there are.
    os.environ.update(SCOTCH_PTHREAD_NUMBER="1", SCOTCH_RANDOM_FIXED_SEED="1")
    library.SCOTCH_randomReset()


def scotch_parts(
    offsets: Longs, ids: Indices, strengths: Longs, weights: Longs, parts: int
) -> Indices:
    """Parts of equal weight with a small cut, for a symmetric matrix in compressed rows."""
    matrix = aij_matrix(offsets, ids, strengths.astype(float))
    partitioning, result = PETSc.MatPartitioning().create(PETSc.COMM_SELF), PETSc.IS()
    partitioning.setAdjacency(matrix)
    partitioning.setType("ptscotch")
    _configure(partitioning, weights, parts)
    partitioning.apply(result)
    labels = result.getIndices().astype(np.uint32)
    for owned in (result, partitioning, matrix):
        owned.destroy()
    return labels
