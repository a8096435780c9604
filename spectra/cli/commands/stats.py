from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.structure import Surveying

if TYPE_CHECKING:
    from spectra.cli.run import Run


def stats(
    run: "Run", inputs: Inputs, options: Surveying, reading: Reading, distribution: Distribution
) -> None:
    """Sum up a graph: degrees, components, cores, diameter and power laws.

    Example: spectra stats links.tsv.gz --record stats.json
    """
    from spectra.jobs.statistics import stats

    run.deliver(stats(run.task(inputs), options, reading, distribution))
