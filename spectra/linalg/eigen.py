"""Eigenpairs of a symmetric operator, by SLEPc or, if it is small, by LAPACK.

`lanczos` and `dense` give the lowest pairs, for a cut. `iterate` is one run towards the largest.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from petsc4py import PETSc
from slepc4py import SLEPc

from spectra.compiled import Array, Doubles
from spectra.errors import SpectraError
from spectra.parallel.agree import totals
from spectra.parallel.ownership import Ownership

Apply = Callable[[Doubles, Doubles], None]  # writes the operator times its first argument
KEPT = 0.6  # the share of its basis that `iterate` keeps at a restart, at least
_MOST_KEPT = 0.9  # that SLEPc allows
_NEVER = 1e-300  # a tolerance
_BASIS = 6
_MOST_PRODUCTS = 20_000
_REPEATED = 1e-9  # eigenvalues this close, as a fraction of the largest, count as one


class Eigenpairs(NamedTuple):
    """Ascending values, and this rank's part of each unit vector."""

    values: list[float]
    vectors: list[Doubles]
    converged: bool = True


class _Shell:
    def __init__(self, apply: Apply) -> None:
        self._apply = apply

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, result: PETSc.Vec) -> None:
        self._apply(x.array_r, result.array_w)


def _solver(owners: Ownership, apply: Apply, known: Array, start: Doubles) -> SLEPc.EPS:
    """Thick-restart Lanczos from `start`, at right angles to the rows of `known`."""
    comm, sizes = owners.comm, (owners.count, owners.total)
    matrix = PETSc.Mat().createPython((sizes, sizes), _Shell(apply), comm=comm)
    vectors = [PETSc.Vec().createWithArray(v, sizes, comm=comm) for v in (start, *known)]
    solver = SLEPc.EPS().create(comm)
    solver.setOperators(matrix)
    solver.setProblemType(SLEPc.EPS.ProblemType.HEP)
    solver.setInitialSpace(vectors[:1])
    if len(known):
        solver.setDeflationSpace(vectors[1:])
    small = solver.getDS()
    small.setParallel(SLEPc.DS.ParallelType.SYNCHRONIZED)  # unlike processors could disagree
    for lent in (small, matrix, *vectors):  # the solver keeps them alive
        lent.destroy()
    return solver


def _solve(solver: SLEPc.EPS) -> None:
    """Lets through a failure that the operator raises, which slepc4py wraps twice."""
    try:
        solver.solve()
    except SystemError as error:
        if isinstance(cause := error.__cause__ and error.__cause__.__cause__, SpectraError):
            raise cause from None
        raise


def _nearest_to(
    start: PETSc.Vec, solver: SLEPc.EPS, lowest: float, scratch: PETSc.Vec
) -> Doubles | None:
    """If the lowest eigenvalue came back repeated, the projection of `start` on its vectors.

    SLEPc finds such repeats from random vectors, which depend on how the ranks share the unknowns.
    """
    values = (solver.getEigenvalue(index).real for index in range(solver.getConverged()))
    repeats = sum(value <= lowest + _REPEATED * abs(lowest) for value in values)
    if repeats < 2:
        return None
    projection, square = np.zeros(scratch.getLocalSize()), 0.0
    for index in range(repeats):
        solver.getEigenpair(index, scratch)
        share = scratch.dot(start)
        projection += share * scratch.array_r
        square += share**2
    return projection / math.sqrt(square) if square else None


def lanczos(
    owners: Ownership, apply: Apply, known: Doubles, start: Doubles, count: int, tol: float
) -> Eigenpairs:
    """Collective. The lowest pairs past `known`, until each residual is below `tol` of its value.

    Each vector has a positive inner product with `start`. If the solve stalls, its best vector so
    far comes back, marked as not converged.
    """
    comm, sizes = owners.comm, (owners.count, owners.total)
    solver = _solver(owners, apply, known[None], start)
    first, result = (PETSc.Vec().createWithArray(start.copy(), sizes, comm=comm) for _ in range(2))
    solver.setWhichEigenpairs(SLEPc.EPS.Which.SMALLEST_REAL)
    # SLEPc tests for convergence only when the basis is full, so a loose solve wants a small one.
    basis = min(owners.total - 1, 2 * count + (_BASIS if tol > 0.1 else 2 * _BASIS))
    solver.setDimensions(count, basis)
    solver.setTolerances(tol, 2 * _MOST_PRODUCTS // basis)
    solver.setFromOptions()
    solver.solve()

    found = min(solver.getConverged(), count)
    values, vectors = [], []
    for index in range(found):
        values.append(solver.getEigenpair(index, result).real)
        vectors.append(result.array_r.copy())
    if found and (blend := _nearest_to(first, solver, values[0], result)) is not None:
        vectors[0] = blend
    if not found:
        (space := solver.getBV()).copyVec(0, result)  # the best vector of the last restart
        space.destroy()
        apply(result.array_r, first.array_w)
        values, vectors = [result.dot(first)], [result.array_r.copy()]
    for owned in (solver, first, result):
        owned.destroy()
    leanings = totals(comm, *(vector @ start for vector in vectors))
    signed = [np.copysign(1, lean) * v for lean, v in zip(leanings, vectors, strict=True)]
    return Eigenpairs(values, signed, found == count)


class Ritz(NamedTuple):
    """Descending estimates of the largest eigenvalues, and the norms of their residuals."""

    values: Doubles
    residuals: Doubles


def _projected(solver: SLEPc.EPS, which: SLEPc.DS.MatType) -> Array:
    """A matrix of the small problem: T has Ritz values and residuals, and Q their vectors."""
    problem = solver.getDS()
    matrix = problem.getMat(which)
    values = matrix.getDenseArray(readonly=True).copy()
    problem.restoreMat(which, matrix)
    problem.destroy()
    return values


def iterate(
    owners: Ownership,
    apply: Apply,
    known: Array,
    start: Doubles,
    basis: int,
    verdict: Callable[[Ritz], Array | int],
) -> Array:
    """Collective. Lanczos for the largest pairs, until a `verdict` ends it at some restart.

    SLEPc's own test knows neither gaps nor the pairs that have not converged. A verdict is either
    how many more steps seem to be needed, or rows that say how much of each Ritz vector to take.
    The rows of the result are those sums.
    """
    solver, results = _solver(owners, apply, known, start), []

    def stop(*_: object) -> int:
        table = _projected(solver, SLEPc.DS.MatType.T)
        if isinstance(blends := verdict(Ritz(table[:, 0], np.abs(table[:, 1]))), int):
            solver.setKrylovSchurRestart(min(max(KEPT, 1 - (blends - 0.5) / basis), _MOST_KEPT))
            return SLEPc.EPS.ConvergedReason.CONVERGED_ITERATING
        vectors = solver.getBV()
        matrix = vectors.getMat()
        blends = blends @ _projected(solver, SLEPc.DS.MatType.Q).T[: blends.shape[1]]
        results.append(blends @ matrix.getDenseArray(readonly=True).T)
        vectors.restoreMat(matrix)
        vectors.destroy()
        return SLEPc.EPS.ConvergedReason.CONVERGED_USER

    solver.setFromOptions()  # first: monitors are welcome, but the rest must stay as it is set here
    solver.setType(SLEPc.EPS.Type.KRYLOVSCHUR)
    solver.setProblemType(SLEPc.EPS.ProblemType.HEP)
    solver.setExtraction(SLEPc.EPS.Extraction.RITZ)
    (transform := solver.getST()).setType(SLEPc.ST.Type.SHIFT)
    transform.setShift(0)  # or the small problem would hold other values than the operator's
    transform.destroy()
    solver.setWhichEigenpairs(SLEPc.EPS.Which.LARGEST_REAL)
    solver.setKrylovSchurLocking(False)
    solver.setDimensions(1, basis, basis)
    solver.setTolerances(_NEVER)
    solver.setStoppingTest(stop)
    _solve(solver)
    solver.destroy()
    return results[0]


def dense(matrix: Array, start: Callable[[int], Doubles], count: int) -> Eigenpairs:
    """By LAPACK, past the lowest pair. The vectors are whole.

    Vector k is the projection of `start(k)` on its eigenspace, so that neither its sign nor the
    choice within a repeated eigenvalue is left to rounding.
    """
    spectrum, basis = np.linalg.eigh(matrix)
    values, basis, vectors = spectrum[1:].tolist(), basis[:, 1:], []
    margin = _REPEATED * spectrum[-1]
    for index, value in enumerate(values[:count]):
        space = basis[:, bisect_left(values, value - margin) : bisect_right(values, value + margin)]
        vector = space @ (start(index) @ space)
        vectors.append(vector / math.sqrt(vector @ vector))
    return Eigenpairs(values[:count], vectors)
