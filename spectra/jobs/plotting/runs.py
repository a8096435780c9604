"""The data of the pictures that compare runs."""

from collections.abc import Callable

from spectra.distribute.costs import predicted_costs
from spectra.distribute.partition import partitioned
from spectra.formats.records import read_record
from spectra.jobs.loading import summarize
from spectra.jobs.partitioning import load_for_strategies
from spectra.jobs.plotting.inputs import GRAPHS, Request
from spectra.options import require
from spectra.parallel.stages import stage
from spectra.report import runs
from spectra.report.runs import COSTS, Run, Timing, Trace
from spectra.report.summaries import Loads

_MOST_RUNS = 200
_NUMBERS = (*COSTS, *runs.STEPS, "ranks", "setup_seconds", "solve_seconds")


def _runs(request: Request, fits: Callable[[Run], bool], lack: str) -> list[Run]:
    """Collective. Those of all the files, each of which must have some that fit."""
    comm, found = request.task.comm, []
    for given in request.files:
        if given.content == "record":
            listed = runs.runs_of_record(read_record(comm, given.path))
        else:
            listed = runs.runs_of_table(comm, request.table(given, given.columns, _NUMBERS))
        if not (fitting := list(filter(fits, listed))):
            raise request.unfit(given, lack)
        found += [run | {"file": str(given.path)} for run in fitting]
    require(
        len(found) <= _MOST_RUNS,
        f"those are {len(found):,} runs, and a picture holds {_MOST_RUNS}; give fewer",
    )
    return found


def convergence(request: Request) -> dict[str, list[Trace]]:
    def has_history(run: Run) -> bool:
        lengths = {len(run.get(name) or ()) for name in runs.STEPS.values()}
        return len(lengths) == 1 and 0 not in lengths

    return runs.traces(_runs(request, has_history, ", which has no history of errors"))


def scaling(request: Request) -> list[Timing]:
    found = _runs(request, lambda run: "ranks" in run, ", which does not vary the ranks")
    timings = runs.timings(found)
    if "solve_seconds" not in found[0] and all(len(each.ranks) == 1 for each in timings):
        raise request.unfit(request.files[0], ", and no other has that job on another rank count")
    return timings


def _predicted(request: Request) -> Loads:
    task, parts = request.task, request.options.parts or 0
    require(parts > 0, "say how many ranks to predict the load for, as in --parts 64")
    graph, strategies = load_for_strategies(
        task.comm, task.paths, request.reading, request.distribution, task.graph
    )
    task.figures |= summarize(graph, with_balance=False)
    with stage(task.comm, "solve"):
        costs = {
            name: predicted_costs(*partitioned(graph.duplicate(), each, parts), each)
            for name, each in strategies.items()
        }
    return Loads({name: each.figures() for name, each in costs.items()}, costs)


def load(request: Request) -> Loads:
    if graphs := request.holding(*GRAPHS):
        require(graphs == request.files, "`plot load` takes a graph or results, not both")
        return _predicted(request)
    require(not request.options.parts, "--parts is for a graph; these results have their own")
    found = _runs(request, lambda run: set(COSTS) <= set(run), ", which has no loads and traffic")
    return Loads(dict(zip(runs.labels_of(found), found, strict=True)), {})
