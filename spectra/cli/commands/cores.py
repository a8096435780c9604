from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run


def cores(run: "Run", inputs: Inputs, reading: Reading, distribution: Distribution) -> None:
    """Give each node its core number, with links taken both ways.

    Example: spectra cores links.tsv.gz -o cores.tsv
    """
    from spectra.jobs.structure import cores

    run.deliver(cores(run.task(inputs), reading, distribution))
