"""PageRank's equations, and the proof that a vector is close to their solution.

With damping c, teleport vector v and dangling vector u, the scores are the fixed point of

    F(p) = c P^T p + c (mass of p on dangling nodes) u + (1 - c) v.

Dangling nodes all act alike, so they count as one whose mass is 1 - sum(x), and x, the scores of
the linking nodes, is the only unknown. docs/pagerank.md derives what follows.
"""

import math
from dataclasses import dataclass

import numpy as np

from spectra.compiled import Doubles, reducing_kernel
from spectra.linalg.krylov import WalkOperator
from spectra.linalg.walk import Walk
from spectra.parallel.agree import largest, totals

_ROUNDING = 2.0**-53


@reducing_kernel
def _step_size(
    x: Doubles, product: Doubles, u: Doubles, v: Doubles, factors: Doubles
) -> tuple[float, float]:
    """The 1-norm and the sum of a linear combination of four vectors."""
    of_x, of_product, of_u, of_v = factors[0], factors[1], factors[2], factors[3]
    norm = total = 0.0
    for k in range(len(x)):
        step = of_x * x[k] + of_product * product[k] + of_u * u[k] + of_v * v[k]
        norm += abs(step)
        total += step
    return norm, total


@dataclass(frozen=True)
class Jump:
    """A probability vector, split as `Walk.split` does, and its mass on the dangling nodes."""

    linking: Doubles
    dangling: Doubles | float
    dangling_mass: float

    @classmethod
    def of(cls, walk: Walk, weights: Doubles | None) -> "Jump":
        """Collective. In proportion to this rank's nodes' `weights`, or uniform."""
        if weights is None:
            (nodes,) = totals(walk.comm, len(walk.slots))
            return cls(np.full(walk.count, 1 / nodes), 1 / nodes, 1 - walk.owners.total / nodes)
        # Scaled first, as the sum of weights near the largest float would overflow.
        linking, dangling = walk.split(weights / largest(walk.comm, weights.max(initial=0)))
        on_linking, on_dangling = totals(walk.comm, linking.sum(), dangling.sum())
        whole = on_linking + on_dangling
        return cls(linking / whole, dangling / whole, on_dangling / whole)


@dataclass(frozen=True)
class Proof:
    """F(scale * x) is within `bound` of the scores. `dangling_mass` is 1 - sum(scale * x)."""

    bound: float
    scale: float
    dangling_mass: float


@dataclass(frozen=True)
class System:
    """A linear system whose solution is a multiple of x."""

    operator: WalkOperator
    rhs: Doubles
    is_normalised: bool  # the solution is x itself


class Chain:
    """The Markov chain of the random surfer. Collective throughout."""

    def __init__(self, walk: Walk, damping: float, teleport: Jump, dangling: Jump) -> None:
        self.walk, self.damping, self.teleport, self.dangling = walk, damping, teleport, dangling
        # No proof can be finer than the rounding in one product, its sums and the step.
        roundings = walk.roundings + 2 * math.log2(walk.owners.total + 1) + 6
        self.finest_bound = roundings * _ROUNDING / (1 - damping)

    def power_system(self) -> System:
        """x = F(x), on which Richardson's iteration is the power method."""
        c, u = self.damping, self.dangling.linking
        rhs = c * u + (1 - c) * self.teleport.linking
        return System(WalkOperator(self.walk, c, u, (-c, 0.0)), rhs, is_normalised=True)

    def linear_system(self) -> System:
        """The talk's (I - c P^T) x = v, plus what dangling nodes return if u is not v."""
        c, u, v = self.damping, self.dangling, self.teleport
        if u is v:
            return System(WalkOperator(self.walk, c), v.linking, is_normalised=False)
        returned = c / (1 - c * u.dangling_mass)
        rhs = (1 - c) * (v.linking + returned * v.dangling_mass * u.linking)
        rates = c * returned, -c * returned
        return System(WalkOperator(self.walk, c, u.linking, rates), rhs, is_normalised=True)

    def guess(self, system: System, scores: Jump) -> Doubles:
        """The solution that `system` would have if these were the scores."""
        if system.is_normalised:
            return scores.linking.copy()
        return scores.linking / (1 - self.damping * (1 - scores.dangling_mass))

    def prove(self, x: Doubles, rescale: bool = True) -> Proof:
        """Bound the error of one power step from x, by its true residual.

        With `rescale`, x is first scaled so that as much mass enters the dangling nodes as leaves.
        """
        c, u, v, comm = self.damping, self.dangling, self.teleport, self.walk.comm
        product = self.walk.product(x)
        mass, passed_on = totals(comm, x.sum(), product.sum())
        scale = 1.0
        if rescale and mass != 0:
            leaving = 1 - c * u.dangling_mass
            scale = (leaving - (1 - c) * v.dangling_mass) / (
                leaving * mass + c * (mass - passed_on)
            )
        dangling_mass = 1 - scale * mass
        factors = np.array([-scale, c * scale, c * dangling_mass, 1 - c])
        norm, total = totals(comm, *_step_size(x, product, u.linking, v.linking, factors))
        return Proof(c / (1 - c) * (norm + abs(total)) + self.finest_bound, scale, dangling_mass)

    def scores(self, x: Doubles, proof: Proof) -> Doubles:
        """The vector that `proof` speaks of, for this rank's nodes."""
        c, u, v, walk = self.damping, self.dangling, self.teleport, self.walk
        scores = walk.whole_product(x)
        scores *= c * proof.scale
        for jump, mass in ((u, c * proof.dangling_mass), (v, 1 - c)):
            scores[: walk.count] += mass * jump.linking
            scores[walk.count :] += mass * jump.dangling
        # Raising negative scores to 0 removes as much error as normalising can then add.
        np.maximum(scores, 0, out=scores)
        scores /= totals(walk.comm, scores.sum())[0]
        return scores.take(walk.slots)
