from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.benchmarking import Benchmarking

if TYPE_CHECKING:
    from spectra.cli.run import Run


def bench(
    run: "Run",
    kind: Annotated[
        Literal["solvers", "partitions", "scaling"],
        typer.Argument(
            help="What to compare: methods and dampings, distributions, or rank counts."
        ),
    ],
    inputs: Inputs,
    benchmarking: Benchmarking,
    reading: Reading,
    distribution: Distribution,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each run's error by step and time.")
    ] = None,
) -> None:
    """Time PageRank on your graph and your cluster.

    Example: mpiexec -n 8 spectra bench solvers graph.h5 --history convergence.tsv
    """
    from spectra.formats.tables import check_table_name
    from spectra.jobs.benchmarking import Bench

    histories = [history] if history else []
    outputs = [*run.outputs, *histories]
    for path in outputs:
        check_table_name(path)
    bench = Bench(run.comm, run.begin(inputs, outputs), reading, distribution, benchmarking)
    {"solvers": bench.solvers, "partitions": bench.partitions, "scaling": bench.scaling}[kind]()
    run.figures |= {"experiment": kind} | bench.figures()
    run.write(bench.table())
    if histories:
        run.write(bench.history(), histories)
