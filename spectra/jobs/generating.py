"""The job behind `generate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from spectra.formats.sizes import GraphSize
from spectra.formats.tables import Table
from spectra.graph.generators.bids import generate_bids
from spectra.graph.generators.rmat import generate_rmat
from spectra.graph.generators.web import generate_web
from spectra.graph.graph import Graph
from spectra.jobs.loading import summarize
from spectra.jobs.room import check_room
from spectra.jobs.saving import save_graph
from spectra.jobs.task import Task
from spectra.options import Distribution, require
from spectra.parallel.agree import Comm
from spectra.parallel.stages import stage


def generate_graph(
    comm: Comm, kind: Literal["web", "rmat", "bids"], sides: Sequence[int], edges: int, seed: int
) -> tuple[Graph, Table]:
    """Collective. The graph, and the table of what was planted in it, if anything."""
    vertices, pairs = "x".join(map(str, sides)), sides[0] * sides[-1]
    require(min(sides) >= 1, f"--vertices {vertices}: must be at least 1")
    require(
        1 <= edges <= pairs,
        f"--edges {edges}: --vertices {vertices} can have from 1 to {pairs:,} distinct links",
    )
    check_room(comm, "generate", GraphSize(sum(sides), edges))
    with stage(comm, "setup"):
        if kind == "bids":
            return generate_bids(comm, sides[0], sides[1], edges, seed)
        return (generate_web if kind == "web" else generate_rmat)(comm, sides[0], edges, seed), {}


def generate(
    task: Task,
    kind: Literal["web", "rmat", "bids"],
    vertices: str,
    edges: int,
    seed: int,
    outputs: Sequence[Path],
    distribution: Distribution,
    parts: int | None,
) -> Table:
    """Collective. Writes the graph, and returns the table of what was planted in it."""
    require(0 <= seed < 2**63, f"--seed {seed}: must be from 0 up to 2**63")
    sides = vertices.lower().split("x")
    form = "ROWSxCOLUMNS, such as 3000x2000" if kind == "bids" else "a whole number"
    require(
        len(sides) == 1 + (kind == "bids") and all(side.isdecimal() for side in sides),
        f"--vertices {vertices}: give {form}",
    )
    graph, planted = generate_graph(task.comm, kind, list(map(int, sides)), edges, seed)
    task.figures |= summarize(graph)
    save_graph(graph, outputs, distribution, parts)
    return planted
