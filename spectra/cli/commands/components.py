from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.structure import Connecting

if TYPE_CHECKING:
    from spectra.cli.run import Run


def components(
    run: "Run", inputs: Inputs, options: Connecting, reading: Reading, distribution: Distribution
) -> None:
    """Label each node with its component, from 0 for the largest.

    Example: spectra components links.tsv.gz --strong -o components.tsv
    """
    from spectra.jobs.structure import components

    run.deliver(components(run.task(inputs), options, reading, distribution))
