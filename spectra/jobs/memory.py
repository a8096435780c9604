"""How much memory a job takes. It starts no MPI, so that `submit` can use it on a login node."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spectra.formats.sizes import GraphSize
from spectra.options import Distribution, Ranking
from spectra.options.benchmarking import Benchmarking
from spectra.options.checkpointing import Checkpointing
from spectra.options.spectral import Decomposition, Embedding

_MARGIN = 1.25  # on what is asked of a scheduler: for imbalance, ghosts and the allocator


class Demand(NamedTuple):
    """Bytes: `least` is below what any graph takes, and `usual` is what a web crawl takes."""

    least: float
    usual: float

    def proposal(self, ranks: int) -> float:
        """For a whole job's demand: what to ask for, for each of this many ranks."""
        return _MARGIN * (RANK.usual + self.usual / ranks)


class Cost(NamedTuple):
    link: Demand = Demand(0, 0)
    node: Demand = Demand(0, 0)


RANK = Demand(100e6, 260e6)  # Python and its libraries; the ranks of a host share part of that
_CLUSTERING = Cost(link=Demand(4, 40), node=Demand(20, 200))
_HOLDING = Cost(link=Demand(4, 16), node=Demand(20, 100))  # for any job that is not listed
_JOBS = {
    "generate": Cost(link=Demand(8, 12), node=Demand(16, 40)),
    "pagerank": Cost(link=Demand(4, 4.5), node=Demand(36, 100)),
    "cocluster": _CLUSTERING,
    "cluster": _CLUSTERING,
    "stats": Cost(link=Demand(4, 8), node=Demand(20, 65)),
    "components": Cost(link=Demand(4, 4.5), node=Demand(20, 60)),
    "cores": Cost(link=Demand(4, 8), node=Demand(20, 50)),
    "hits": Cost(link=Demand(4, 4.5), node=Demand(20, 130)),
    "svd": Cost(link=Demand(4, 8.5), node=Demand(20, 200)),
    "embed": Cost(link=Demand(4, 16), node=Demand(20, 200)),
}
# What PageRank's methods add. Their vectors leave out dangling nodes, which may be nearly all.
_METHODS = {
    "gmres": Cost(node=Demand(0, 200)),
    "bicg": Cost(node=Demand(0, 30)),
    "bicgstab": Cost(node=Demand(0, 30)),
    "bjacobi": Cost(link=Demand(0, 56), node=Demand(0, 10)),
    "asm": Cost(link=Demand(0, 75), node=Demand(0, 40)),
}
_WEIGHTS = Cost(link=Demand(8, 13))
_DIMENSION = Demand(8, 40)  # for each node
_CHECKPOINT = Cost(node=Demand(0, 45))
_REARRANGING = Cost(link=Demand(0, 25))  # the costliest orders and partitioners
_NAME_BYTE = Demand(1, 4)  # names are copied as results are sorted


def _method_costs(ranking: Ranking) -> list[Cost]:
    solver = "gmres" if ranking.solver == "auto" and ranking.preconditioner else ranking.solver
    return [_METHODS[name] for name in (solver, ranking.preconditioner) if name in _METHODS]


def _rearranges(asked: Distribution) -> bool:
    return asked.order != "auto" or asked.uses_partitioner or asked.partition in ("random", "2d")


def _usual(costs: Iterable[Cost], size: GraphSize) -> float:
    return sum(cost.link.usual * size.links + cost.node.usual * size.nodes for cost in costs)


def demand(job: str, size: GraphSize, options: Sequence[object] = ()) -> Demand:
    """The peak of all ranks together, less `RANK` for each.

    `job` is the name of a command, and `options` are its arguments and groups of options.
    """
    costs = [_JOBS.get(job, _HOLDING), *[_WEIGHTS] * size.is_weighted]
    for each in options:
        if isinstance(each, Ranking):
            costs += _method_costs(each)
        elif isinstance(each, Benchmarking):
            runs = each.solver_runs() if "solvers" in options else each.usual_runs()
            costs += max(map(_method_costs, runs), key=lambda run: _usual(run, size))
        elif isinstance(each, Distribution) and _rearranges(each):
            costs.append(_REARRANGING)
        elif isinstance(each, Decomposition | Embedding):
            costs.append(Cost(node=Demand(*(each.dimensions * b for b in _DIMENSION))))
        elif isinstance(each, Checkpointing) and each.checkpoint:
            costs.append(_CHECKPOINT)
    terms = [(_NAME_BYTE, size.name_bytes)]
    for cost in costs:
        terms += [(cost.link, size.links), (cost.node, size.nodes)]
    return Demand(
        least=sum(each.least * count for each, count in terms),
        usual=sum(each.usual * count for each, count in terms),
    )


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.{2 if count < 1e9 else 1}f} GB"
