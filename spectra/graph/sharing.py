"""Which ranks walk a graph's links. Collective.

A walk makes many rounds of messages and few passes. On a small graph the rounds take longer than
the passes, so one rank does it all.
"""

from dataclasses import replace

from mpi4py import MPI

from spectra.compiled import Array
from spectra.graph.graph import Graph
from spectra.graph.rearrange import redistributed, unnamed
from spectra.parallel.agree import Comm
from spectra.parallel.exchange import shift
from spectra.parallel.ownership import Ownership

_SMALL = 1 << 22  # nodes and links: one rank walks these in a fraction of its start-up time


def is_small(nodes: int, links: int) -> bool:
    return nodes + links <= _SMALL


def lone_owner(comm: Comm, nodes: int, links: int) -> Ownership | None:
    """All nodes on the first rank, if the graph is small."""
    return Ownership.of_counts(comm, 0 if comm.rank else nodes) if is_small(nodes, links) else None


def on_fewest_ranks(graph: Graph) -> Graph:
    """The graph, to walk without its weights or names. Consumes it.

    A small one comes whole to the first rank, on a communicator of its own, and the other ranks
    each get an empty one. So only the first rank's figures count.
    """
    graph.weights, old = None, graph.owners
    if old.comm.size == 1 or not (new := lone_owner(old.comm, old.total, graph.link_count())):
        return graph
    graph.nodes = replace(graph.nodes, names=unnamed(old).names)
    graph = redistributed(graph, new)
    graph.nodes = replace(graph.nodes, owners=Ownership.of_counts(MPI.COMM_SELF, new.count))
    return graph


def handed_back(values: Array, owners: Ownership) -> Array:
    """A value for each node, from the ranks that walked a graph to its `owners`."""
    return shift(values, Ownership.of_counts(owners.comm, len(values)), owners)
