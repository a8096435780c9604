"""Cholesky factors of the Laplacian of a long, thin graph: a mesh, a road map, a chain.

A product carries a value one edge further, so Lanczos needs some tens of products for each level
of a breadth-first search. But each level is also a separator, and narrow ones mean sparse factors.
"""

import numpy as np
from petsc4py import PETSc

from spectra.compiled import Doubles, Flags
from spectra.graph.rounds import Waves
from spectra.graph.searching import distances
from spectra.linalg.assembling import aij_matrix
from spectra.linalg.links import LinkMatrix
from spectra.linalg.petsc_options import default_options
from spectra.parallel.agree import anywhere, largest, reduced, total
from spectra.parallel.hosts import total_memory

_FEWEST_LEVELS, _MOST_BINS = 40, 10_000
_THIN = 4  # a level's squared width, over the links: at most 2 in a plane, and more in space
_MOST_LINKS = 10**8  # MUMPS orders the whole pattern on one rank
_FEW_LINKS, _FEW_STEPS = 2**20, 1e10  # up to here each rank factors alone: MUMPS's solves crawl
_LINK_BYTES, _RANK_BYTES = 300, 30e6  # twice what MUMPS takes for a plane mesh
_PREFIX = "factors_"
_ZERO_PIVOT = 81  # PETSC_ERR_MAT_CH_ZRPVT


def _levels(matrix: LinkMatrix, is_source: Flags) -> tuple[int, float]:
    """How many there are, and the steps of eliminating them in turn, which a good order betters."""
    waves = Waves(matrix.neighbours())
    levels = waves.run(distances, is_source)
    waves.destroy()
    count = int(largest(matrix.comm, levels.max(initial=0))) + 1
    step = 1 + count // _MOST_BINS
    sizes = reduced(matrix.comm, np.bincount(levels // step, minlength=count // step + 1))
    return count, step * ((sizes / step) ** 3).sum()


def _settings(matrix: LinkMatrix, is_source: Flags) -> dict[str, object]:
    """PETSc's options for the factorization; none if it would not pay."""
    comm, has = matrix.comm, PETSc.Sys.hasExternalPackage
    if (links := total(comm, len(matrix.ids))) > _MOST_LINKS:
        return {}
    levels, steps = _levels(matrix, is_source)
    if levels < _FEWEST_LEVELS or steps > _THIN * links * matrix.rows.total:
        return {}
    if links <= _FEW_LINKS and steps <= _FEW_STEPS and has("cholmod"):
        return {
            "pc_type": "redundant",
            "redundant_pc_type": "cholesky",
            "redundant_pc_factor_mat_solver_type": "cholmod",
            "redundant_mat_cholmod_factor": "simplicial",
            "redundant_mat_cholmod_print": 0,  # its warnings go to the standard output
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
    assembled = aij_matrix(offsets, ids, np.insert(-weights, starts, diagonal), owners)
    assembled.setOption(PETSc.Mat.Option.SPD, True)
    return assembled


class Factors:
    """Of diag(diagonal) - M. Collective throughout; must be destroyed."""

    def __init__(self, matrix: LinkMatrix, diagonal: Doubles, settings: dict[str, object]) -> None:
        assembled = _assembled(matrix, diagonal)
        self._solution, self._rhs = assembled.createVecs()
        self._pc = PETSc.PC().create(matrix.comm)
        self._pc.setOptionsPrefix(_PREFIX)
        self._pc.setOperators(assembled)
        assembled.destroy()
        with default_options(settings, _PREFIX):
            self._pc.setFromOptions()
            self.has_failed = anywhere(matrix.comm, self._fails_to_factor())

    def _fails_to_factor(self) -> bool:
        """A link that is lost in rounding makes a pivot 0. MUMPS notes that, and CHOLMOD raises."""
        try:
            self._pc.setUp()
            if self._pc.getType() == "redundant":  # from PETSc 3.25 on, it factors at first use
                self._pc.apply(self._rhs, self._solution)
        except PETSc.Error as error:
            if error.ierr != _ZERO_PIVOT:
                raise
            return True
        return self._pc.getFailedReason() != 0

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
