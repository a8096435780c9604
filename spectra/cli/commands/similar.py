from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading
from spectra.options.interpolating import Similarity

if TYPE_CHECKING:
    from spectra.cli.run import Run


def similar(
    run: "Run", inputs: Inputs, options: Similarity, reading: Reading, distribution: Distribution
) -> None:
    """Find the nodes whose links are most like one node's, and what they have that it lacks.

    Example: spectra similar bids.csv --bipartite --to 'Petal Post' --top 10
    """
    from spectra.jobs.similarity import similar

    run.deliver(similar(run.task(inputs), options, reading, distribution))
