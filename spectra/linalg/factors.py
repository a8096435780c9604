"""Cholesky factors of the Laplacian of a long, thin graph: a mesh, a road map, a chain.

A product carries a value one edge further, so Lanczos needs some tens of products for each level
of a breadth-first search. But each level is also a separator, and narrow ones mean sparse factors.
"""

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Doubles, Flags
from spectra.graph.rounds import Rounds
from spectra.graph.searching import distances
from spectra.linalg.links import LinkMatrix
from spectra.parallel.agree import anywhere, largest, reduced, total
from spectra.parallel.hosts import total_memory

_FEWEST_LEVELS = 40
_THIN = 4  # a level's squared width, over the links: at most 2 in a plane, and more in space
_MOST_LINKS = 10**8  # MUMPS orders the whole pattern on one rank
_FEW_LINKS, _FEW_STEPS = 2**20, 1e10  # up to here each rank factors alone: MUMPS's solves crawl
_LINK_BYTES, _RANK_BYTES = 300, 30e6  # twice what MUMPS takes for a plane mesh
_PREFIX = "factors_"


def _level_widths(matrix: LinkMatrix, is_source: Flags) -> Doubles:
    levels = distances(Rounds(matrix.neighbours()), is_source)
    depth = int(largest(matrix.comm, levels.max(initial=0)))
    return reduced(matrix.comm, np.bincount(levels, minlength=depth + 1).astype(float))


def _settings(matrix: LinkMatrix, is_source: Flags) -> dict[str, object]:
    """PETSc's options for the factorization; none if it would not pay."""
    comm, has = matrix.comm, PETSc.Sys.hasExternalPackage
    if (links := total(comm, len(matrix.ids))) > _MOST_LINKS:
        return {}
    widths = _level_widths(matrix, is_source)
    steps = (widths**3).sum()  # of eliminating level by level, which a good order only betters
    if len(widths) < _FEWEST_LEVELS or steps > _THIN * links * matrix.rows.total:
        return {}
    if links <= _FEW_LINKS and steps <= _FEW_STEPS and has("cholmod"):
        return {
            "pc_type": "redundant",
            "redundant_pc_type": "cholesky",
            "redundant_pc_factor_mat_solver_type": "cholmod",
            "redundant_mat_cholmod_factor": "simplicial",
        }
    if not has("mumps"):
        return {}
    room = min(_LINK_BYTES * links + _RANK_BYTES * comm.size, total_memory(comm) / 2)
    return {
        "pc_type": "cholesky",
        "pc_factor_mat_solver_type": "mumps",
        "mat_mumps_icntl_28": 1,  # an order that needs no ParMETIS:
        "mat_mumps_icntl_7": 0,  # approximate minimum degree
        "mat_mumps_icntl_23": int(room / comm.size / 1e6),  # it stops if its analysis needs more
    }


def _assembled(matrix: LinkMatrix, diagonal: Doubles) -> PETSc.Mat:
    """diag(diagonal) - M"""
    owners, starts = matrix.columns, matrix.offsets[:-1].astype(np.int64)
    weights = np.ones(len(matrix.ids)) if matrix.weights is None else matrix.weights
    offsets = matrix.offsets + np.arange(owners.count + 1)
    ids = np.insert(matrix.halo.global_ids()[matrix.ids], starts, owners.ids())
    values = np.insert(-weights, starts, diagonal)
    rows = offsets.astype(PETSc.IntType), ids.astype(PETSc.IntType), values
    sizes = owners.count, owners.total
    assembled = PETSc.Mat().createAIJ((sizes, sizes), csr=rows, comm=owners.comm)
    assembled.setOption(PETSc.Mat.Option.SPD, True)
    return assembled


class Factors:
    """Of diag(diagonal) - M. Collective throughout; must be destroyed."""

    def __init__(self, matrix: LinkMatrix, diagonal: Doubles, settings: dict[str, object]) -> None:
        assembled, options = _assembled(matrix, diagonal), PETSc.Options(_PREFIX)
        self._solution, self._rhs = assembled.createVecs()
        self._pc = PETSc.PC().create(matrix.comm)
        self._pc.setOptionsPrefix(_PREFIX)
        self._pc.setOperators(assembled)
        assembled.destroy()
        for name, value in settings.items():
            options[name] = value
        self._pc.setFromOptions()
        self._pc.setUp()
        for name in settings:
            options.delValue(name)
        self.has_failed = anywhere(matrix.comm, self._pc.getFailedReason() != 0)

    def solve(self, rhs: Doubles) -> Doubles:
        self._rhs.array_w[:] = rhs
        self._pc.apply(self._rhs, self._solution)
        return self._solution.array_r.copy()

    def destroy(self) -> None:
        for owned in (self._pc, self._rhs, self._solution):
            owned.destroy()


def factors_if_thin(matrix: LinkMatrix, diagonal: Doubles, is_source: Flags) -> Factors | None:
    """Collective. The levels are counted from the sources, of which each component needs one."""
    if not (settings := _settings(matrix, is_source)):
        return None
    if (factors := Factors(matrix, diagonal, settings)).has_failed:
        factors.destroy()
        return None
    return factors
