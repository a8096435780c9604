"""How a graph is ordered and shared among the ranks."""

import math
from dataclasses import dataclass
from typing import Literal

from spectra.errors import InputError
from spectra.options.base import Options, option, require


@dataclass(frozen=True)
class Distribution(Options):
    title = "Distribution"

    partition: Literal["rows", "nnz", "weighted", "random"] | None = option(
        None, "What the ranks get equal shares of; weighted by default."
    )
    balance: str | None = option(
        None, "Weighted partition: the cost of a node against a link; 5:1 by default.", "ROWS:NNZ"
    )
    order: Literal["auto", "file", "degree"] = option(
        "auto", "Node order; auto keeps the file's, but stores scattered graphs by degree."
    )

    def __post_init__(self) -> None:
        require(
            self.balance is None or self.partition in (None, "weighted"),
            f"--balance belongs to --partition weighted, not {self.partition}; drop one of them",
        )
        self.costs()

    def costs(self) -> tuple[float, float]:
        """What a node and a link each add to the load of a rank."""
        if self.partition in ("rows", "random"):
            return 1.0, 0.0
        if self.partition == "nnz":
            return 0.0, 1.0
        advice = f"--balance {self.balance}: give two numbers, not both 0, such as 2:1"
        try:
            node, link = map(float, ("5:1" if self.balance is None else self.balance).split(":"))
        except ValueError:
            raise InputError(advice) from None
        require(min(node, link) >= 0 and 0 < node + link < math.inf, advice)
        return node / (node + link), link / (node + link)
