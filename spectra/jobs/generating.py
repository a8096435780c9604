"""The job behind `generate`."""

from collections.abc import Sequence
from typing import Literal

from spectra.formats.sizes import GraphSize
from spectra.formats.tables import Table
from spectra.graph.generators.bids import generate_bids
from spectra.graph.generators.quotas import check_request
from spectra.graph.generators.rmat import generate_rmat
from spectra.graph.generators.web import generate_web
from spectra.graph.graph import Graph
from spectra.jobs.room import check_room
from spectra.parallel.agree import Comm
from spectra.parallel.stages import stage


def generate_graph(
    comm: Comm, kind: Literal["web", "rmat", "bids"], sides: Sequence[int], edges: int, seed: int
) -> tuple[Graph, Table]:
    """Collective. The graph, and the table of what was planted in it, if anything."""
    check_request(comm, sides, edges)
    check_room(comm, "generate", GraphSize(sum(sides), edges))
    with stage(comm, "setup"):
        if kind == "bids":
            return generate_bids(comm, sides[0], sides[1], edges, seed)
        return (generate_web if kind == "web" else generate_rmat)(comm, sides[0], edges, seed), {}
