from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.spectral import Hits

if TYPE_CHECKING:
    from spectra.cli.run import Run


def hits(
    run: "Run", inputs: Inputs, options: Hits, reading: Reading, distribution: Distribution
) -> None:
    """Score the nodes as hubs and as authorities, best authorities first.

    Example: mpiexec -n 4 spectra hits links.tsv.gz --top 100
    """
    from spectra.jobs.spectral import hits

    run.deliver(hits(run.task(inputs), options, reading, distribution))
