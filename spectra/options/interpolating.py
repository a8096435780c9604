"""The options of interpolation and of similarity."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spectra.options.base import Options, option, require

_LEAST_TOL = 1e-14


@dataclass(frozen=True)
class Interpolation(Options):
    panel = "Interpolation"

    known: Path | None = option(None, "Names, each with a number or a class label.", "FILE")
    classes: bool | None = option(
        None,
        "Whether the known values are class labels. By default text is, and numbers are not.",
        flag="--classes/--no-classes",
    )
    laplacian: Literal["combinatorial", "normalized", "directed"] = option(
        "combinatorial", "What makes values smooth."
    )
    regularize: float = option(0.0, "Let known values give way to smoothness, X to 1.", "X")
    tol: float = option(
        1e-8, "Proven bound on every node's error, over the range of the known values.", "BOUND"
    )
    max_iterations: int | None = option(
        None, "Give up on a solve, with exit code 3, after N.", "N", least=1
    )

    def check(self) -> None:
        require(self.known is not None, "say what is known of some nodes, with --known FILE")
        require(
            self.regularize == 0 or 1e-100 <= self.regularize < math.inf,
            f"--regularize {self.regularize}: must be 0, or a number from 1e-100 up",
        )
        require(_LEAST_TOL <= self.tol < 1, f"--tol {self.tol}: must be from {_LEAST_TOL} to 1")


@dataclass(frozen=True)
class Similarity(Options):
    panel = "Similarity"

    to: str | None = option(None, "The node to compare the others with.", "NAME")
    side: Literal["row", "column"] | None = option(
        None, "Where NAME is, if both sides of a bipartite graph have it."
    )
    reverse: bool = option(False, "Compare the links that lead in, not those that lead out.")
    top: int | None = option(None, "Keep only the N best nodes, of each side.", "N", least=1)

    def check(self) -> None:
        require(self.to is not None, "name the node to compare the others with, with --to NAME")
