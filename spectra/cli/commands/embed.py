from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.spectral import Embedding

if TYPE_CHECKING:
    from spectra.cli.run import Run


def embed(
    run: "Run", inputs: Inputs, options: Embedding, reading: Reading, distribution: Distribution
) -> None:
    """Give each node coordinates: the lowest eigenvectors of a Laplacian.

    Example: mpiexec -n 4 spectra embed mesh.graph --dimensions 3 -o coordinates.tsv
    """
    from spectra.jobs.spectral import embed

    run.deliver(embed(run.task(inputs), options, reading, distribution))
