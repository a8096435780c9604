from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.interpolating import Interpolation

if TYPE_CHECKING:
    from spectra.cli.run import Run


def interpolate(
    run: "Run", inputs: Inputs, options: Interpolation, reading: Reading, distribution: Distribution
) -> None:
    """Spread known numbers or class labels to the other nodes, to a proven error bound.

    Example: spectra interpolate links.tsv --known topics.tsv -o guessed.tsv
    """
    from spectra.jobs.interpolating import interpolate

    run.deliver(interpolate(run.task(inputs), options, reading, distribution))
