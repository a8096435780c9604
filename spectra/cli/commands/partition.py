from typing import TYPE_CHECKING, Annotated

import typer

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run


def partition(
    run: "Run",
    inputs: Inputs,
    parts: Annotated[
        int, typer.Option(min=1, max=1 << 16, metavar="P", help="The ranks to predict for.")
    ],
    reading: Reading,
    distribution: Distribution,
) -> None:
    """Predict what each --partition would cost on P ranks, without having P ranks.

    Example: spectra partition graph.h5 --parts 64
    """
    from spectra.jobs.loading import summarize
    from spectra.jobs.partitioning import compare_partitions, load_for_strategies

    run.check_table_names()
    graph, strategies = load_for_strategies(run.comm, run.begin(inputs), reading, distribution)
    run.figures |= summarize(graph, with_balance=False)
    run.deliver(compare_partitions(graph, strategies, parts))
