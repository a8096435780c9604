"""The default solver's inner rounds: Gauss-Seidel sweeps in single precision.

A round solves (I - c P^T) z = r to four or five digits, at half the memory traffic of double
precision. The KSP around it forms each residual r in double precision, so the digits add up.
Sweeps work on y = z / divisors, so that a link costs one addition.
"""

import math

import numpy as np

from spectra.compiled import Doubles, Indices, Out, Singles, kernel, reducing_kernel
from spectra.linalg.lanes import aligned_zeros, at, blocks_for, put, zero_of
from spectra.linalg.mixing import MAGNIFICATION, Mixer
from spectra.linalg.sweeps import sweep
from spectra.linalg.walk import Walk
from spectra.linalg.watch import Watch
from spectra.parallel.agree import reduced

_CYCLE = 2  # sweeps between mixes: with one or three, a solve takes longer


@blocks_for("rhs", "x", "product", "constant", "sums")
@reducing_kernel
def _narrow(
    rhs: Doubles,
    x: Doubles,
    damping: float,
    product: Doubles,
    scale: Singles,
    leaks: Singles,
    constant: Out[Singles],
    sums: Out[Doubles],
) -> None:
    """The residual, as the sweeps' constant term.

    `sums` gets its 1-norm, its sum, the sum of `rhs`, and what `constant` leaks.
    """
    norm = surplus = inflow = leaked = zero_of(x)
    for k in range(len(x)):
        residual = at(rhs, k) - at(x, k) + damping * at(product, k)
        term = residual * (scale[k] * (1 / damping))
        put(constant, k, term * MAGNIFICATION)
        norm += abs(residual)
        surplus += residual
        inflow += at(rhs, k)
        leaked += term * leaks[k]
    for index, value in enumerate((norm, surplus, inflow, leaked)):
        put(sums, index, value * MAGNIFICATION)


@blocks_for("y", "x")
@kernel
def _widen(y: Singles, divisors: Indices, x: Out[Doubles]) -> None:
    for k in range(len(x)):
        put(x, k, at(x, k) + at(y, k) * (np.int32(divisors[k]) / MAGNIFICATION))


class Corrector:
    """Rounds for a vector, or a block if `lanes` is (LANES,). Collective throughout."""

    def __init__(self, walk: Walk, damping: float, mixing: bool, lanes: tuple[int, ...]) -> None:
        self._walk, self._damping = walk, damping
        self._weights = None if walk.weights is None else walk.weights.astype(np.float32)
        without_loops = walk.divisors.astype(np.float32) - walk.loops
        diagonal = without_loops + (1 - damping) * walk.loops
        self._scale = np.divide(damping, diagonal, dtype=np.float32)
        self._constant = aligned_zeros((walk.count, *lanes), np.float32)
        self._mixer = Mixer(walk, damping, lanes, mixing)
        # The mass that a sweep moves stands in for the residual; each true one gauges the ratio.
        self._residual_per_move: Doubles | None = None

    def _sweep(self, change: Singles) -> None:
        walk, y, constant = self._walk, self._mixer.y, self._constant
        if walk.fold:  # like ghosts, the other tiles' sums date from before the sweep
            others = walk.fold.sums(self._weights, y)[: walk.count]
            constant = constant + (self._scale * others.T).T
        sweep(*walk.rows, self._weights, constant, self._scale, y, change)
        walk.halo.refresh(y)
        walk.passes += 1

    def _cycle(self, sweeps: int) -> float:
        """Sweep and mix. Returns an estimate of the residual's 1-norm."""
        mixer, before = self._mixer, float(self._mixer.moved.max())
        for left in reversed(range(sweeps)):
            self._sweep(mixer.change[:0] if left else mixer.change)
        mixer.mix()
        if self._residual_per_move is not None:
            return float((self._residual_per_move * mixer.moved).max())
        moved = float(mixer.moved.max())  # without a gauge, what the next sweep should move
        return moved * min(0.5, (moved / before) ** (1 / sweeps) if before else 1)

    def correct(self, rhs: Doubles, x: Doubles, watch: Watch) -> float:
        """Move x, which the walk multiplied last, a round closer to solving for `rhs`.

        The round is one of the fewest equal ones that get where `watch` wants to. Returns the
        1-norm that the residual had.
        """
        attainable = min(0.1, 1.5e-6 / (1 - self._damping))
        watch.wanted **= 1 / math.ceil(math.log(watch.wanted) / math.log(attainable))
        walk, mixer, sums = self._walk, self._mixer, np.empty((4, *x.shape[1:]))
        product = walk.last_product
        _narrow(rhs, x, self._damping, product, self._scale, mixer.leaks, self._constant, sums)
        norms, surplus, inflow, leaked = reduced(walk.comm, sums.reshape(4, -1))
        if (moved := mixer.moved).any():
            self._residual_per_move = np.minimum(norms, moved) / np.where(moved > 0, moved, 1)
        if (norm := float(norms.max())) > 0:
            mixer.start(self._constant, leaked, surplus, inflow)  # a Jacobi step, at no pass
            goes_on = True
            while goes_on:
                sweeps = int(min(_CYCLE, watch.steps_to_go()))
                goes_on = watch.proceed(sweeps, self._cycle(sweeps) / norm)
            _widen(mixer.y, walk.divisors, x)
        return norm / MAGNIFICATION
