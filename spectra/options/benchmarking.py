"""The options of `bench`."""

from dataclasses import dataclass
from typing import Literal

from spectra.options.base import Options, option
from spectra.options.ranking import Preconditioner, Ranking, Solver

Experiment = Literal["solvers", "partitions", "scaling"]


@dataclass(frozen=True)
class Benchmarking(Options):
    panel = "Experiment"

    damping: tuple[float, ...] = option(
        (), "Repeatable. By default 0.85; for solvers also 0.9, 0.95 and 0.99.", "C"
    )
    solver: Solver | None = option(None, "Only this method; by default auto, and for solvers all.")
    preconditioner: Preconditioner | None = option(None, "Only this one, for the Krylov methods.")
    tol: float = option(Ranking.tol, "Proven bound on the 1-norm error of each run.", "BOUND")
    max_iterations: int = option(5000, "Give a run up after N steps, and go on to the next.", "N")
    repeats: int = option(1, "Run everything N times, and keep the fastest.", "N", least=1)
    min_ranks: int = option(
        1, "For scaling: the fewest ranks that the graph fits on.", "N", least=1
    )

    def check(self) -> None:
        self.usual_runs()

    def _run(self, damping: float, solver: Solver, helper: Preconditioner | None) -> Ranking:
        return Ranking(damping, self.tol, solver, helper, max_iterations=self.max_iterations)

    def usual_runs(self) -> list[Ranking]:
        """One method, for each damping."""
        dampings = self.damping or [Ranking.damping]
        return [self._run(each, self.solver or "auto", self.preconditioner) for each in dampings]

    def solver_runs(self) -> list[Ranking]:
        """The talk's solver table, and again with less and less teleportation."""
        helpers: list[Preconditioner] = ["none", "gauss-seidel", "bjacobi"]
        methods: list[tuple[Solver, Preconditioner | None]] = []
        for solver in ("power", "jacobi", "gauss-seidel", "gmres", "bicg", "bicgstab", "auto"):
            if solver in ("gmres", "bicg", "bicgstab"):
                chosen = [self.preconditioner] if self.preconditioner else helpers
                methods += [(solver, each) for each in chosen]
            else:
                methods.append((solver, None))
        return [
            self._run(damping, *method)
            for damping in self.damping or (0.85, 0.9, 0.95, 0.99)
            for method in methods
            if self.solver in (None, method[0])
        ]
