from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run


def order(run: "Run", inputs: Inputs, reading: Reading, distribution: Distribution) -> None:
    """Give each node its place in an --order, rcm by default, and report the bandwidth.

    Example: spectra order mesh.mtx --order rcm -o order.tsv
    """
    from spectra.jobs.ordering import order

    run.deliver(order(run.task(inputs), reading, distribution))
