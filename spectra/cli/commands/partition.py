from typing import TYPE_CHECKING, Annotated

import typer

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run


def partition(
    run: "Run",
    inputs: Inputs,
    parts: Annotated[int, typer.Option(metavar="P", help="The ranks to predict for.")],
    reading: Reading,
    distribution: Distribution,
) -> None:
    """Predict what each --partition would cost on P ranks, without having P ranks.

    Example: spectra partition graph.h5 --parts 64
    """
    from spectra.jobs.partitioning import partition

    run.deliver(partition(run.task(inputs), parts, reading, distribution))
