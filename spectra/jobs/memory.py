"""How much memory a job takes. It starts no MPI, so that `submit` can use it on a login node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spectra.formats.sizes import GraphSize
from spectra.options import Distribution, Ranking
from spectra.options.benchmarking import Benchmarking
from spectra.options.checkpointing import Checkpointing
from spectra.options.spectral import Decomposition, Embedding

_MARGIN = 1.25  # on what is asked of a scheduler: for imbalance, ghosts and the allocator


class Bytes(NamedTuple):
    """`least` is below what any graph takes, and `usual` is what a web crawl takes."""

    least: float
    usual: float


class Cost(NamedTuple):
    link: Bytes
    node: Bytes


RANK = Bytes(100e6, 260e6)  # Python and its libraries; the ranks of a host share part of that
_CLUSTERING = Cost(link=Bytes(4, 40), node=Bytes(20, 200))
_HOLDING = Cost(link=Bytes(4, 16), node=Bytes(20, 100))  # for any job that is not listed
_JOBS = {
    "generate": Cost(link=Bytes(8, 12), node=Bytes(16, 40)),
    "pagerank": Cost(link=Bytes(4, 4.5), node=Bytes(36, 100)),
    "cocluster": _CLUSTERING,
    "cluster": _CLUSTERING,
    "stats": Cost(link=Bytes(4, 8), node=Bytes(20, 65)),
    "components": Cost(link=Bytes(4, 4.5), node=Bytes(20, 60)),
    "cores": Cost(link=Bytes(4, 8), node=Bytes(20, 50)),
    "hits": Cost(link=Bytes(4, 4.5), node=Bytes(20, 130)),
    "svd": Cost(link=Bytes(4, 8.5), node=Bytes(20, 200)),
    "embed": Cost(link=Bytes(4, 16), node=Bytes(20, 200)),
}
# What PageRank's methods add. Their vectors leave out dangling nodes, which may be nearly all.
_METHODS = {
    "gmres": Cost(link=Bytes(0, 0), node=Bytes(0, 200)),
    "bicg": Cost(link=Bytes(0, 0), node=Bytes(0, 30)),
    "bicgstab": Cost(link=Bytes(0, 0), node=Bytes(0, 30)),
    "bjacobi": Cost(link=Bytes(0, 56), node=Bytes(0, 10)),
    "asm": Cost(link=Bytes(0, 75), node=Bytes(0, 40)),
}
_WEIGHTS = Cost(link=Bytes(8, 13), node=Bytes(0, 0))
_DIMENSION = Bytes(8, 40)  # for each node
_CHECKPOINT = Cost(link=Bytes(0, 0), node=Bytes(0, 45))
_REARRANGING = Cost(link=Bytes(0, 25), node=Bytes(0, 0))  # the costliest orders and partitioners
_NAME_BYTE = Bytes(1, 4)  # names are copied as results are sorted


@dataclass(frozen=True)
class Demand:
    """The peak memory of a job, all ranks together, less that of the ranks themselves."""

    least: float
    usual: float

    def proposal(self, ranks: int) -> float:
        """What to ask for, for each of this many ranks."""
        return _MARGIN * (RANK.usual + self.usual / ranks)


def _method_costs(ranking: Ranking) -> list[Cost]:
    solver = "gmres" if ranking.solver == "auto" and ranking.preconditioner else ranking.solver
    return [_METHODS[name] for name in (solver, ranking.preconditioner) if name in _METHODS]


def _rearranges(asked: Distribution) -> bool:
    return asked.order != "auto" or asked.uses_partitioner or asked.partition in ("random", "2d")


def _usual(costs: Iterable[Cost], size: GraphSize) -> float:
    return sum(cost.link.usual * size.links + cost.node.usual * size.nodes for cost in costs)


def demand(job: str, size: GraphSize, options: Sequence[object] = ()) -> Demand:
    """`job` is the name of a command, and `options` are its arguments and groups of options."""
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
            costs.append(Cost(Bytes(0, 0), Bytes(*(each.dimensions * b for b in _DIMENSION))))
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
