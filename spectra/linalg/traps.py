"""Groups of nodes that hang on links too light for double precision, as a kernel's outliers do.

A random walk that enters such a trap all but never leaves, so the matrix is singular to working
precision. With the traps held, it is not. Their values lie in the known range, so another node's
error from holding them is at most that range times the chance that a walk meets a trap first.
"""

import numpy as np

from spectra.compiled import Doubles, Flags
from spectra.linalg.grounded import Grounded
from spectra.linalg.harmonic import HarmonicSolver
from spectra.parallel.agree import Comm, largest, smallest

_WIDE_SPAN = 1e9  # weights that span less make no traps
_LEAK = 1e-15  # the chance that a walk is given up at each step
_TRAPPED = 0.5  # the chance that it is given up at all
_FAINT = 1e-280  # a degree so small that its leak would underflow


def may_have_traps(comm: Comm, weights: Doubles | None) -> bool:
    """Collective."""
    if weights is None:
        return False
    lightest = smallest(comm, weights.min(initial=np.inf))
    return largest(comm, weights.max(initial=0)) > _WIDE_SPAN * lightest


def find_traps(matrix: Grounded, limit: int | None) -> Flags:
    """Collective. The nodes from which a walk seldom gets to a known one in 1 / _LEAK steps."""
    faint = matrix.diagonal < _FAINT
    leaks = _LEAK * matrix.diagonal * (free := matrix.free & ~faint)
    ties = leaks if matrix.ties is None else leaks + matrix.ties
    solver = HarmonicSolver(matrix.but(free, ties), None, limit)
    given_up, _ = solver.solve(leaks / np.where(ties, ties, 1), 1e-5)
    solver.destroy()
    return faint | (given_up > _TRAPPED)
