from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.spectral import Decomposition

if TYPE_CHECKING:
    from spectra.cli.run import Run


def svd(
    run: "Run", inputs: Inputs, options: Decomposition, reading: Reading, distribution: Distribution
) -> None:
    """Find the largest singular values and their vectors, as for latent semantic indexing.

    Example: mpiexec -n 4 spectra svd counts.csv --bipartite --dimensions 100 --scale -o lsi.h5
    """
    from spectra.jobs.spectral import svd

    run.deliver(svd(run.task(inputs), options, reading, distribution))
