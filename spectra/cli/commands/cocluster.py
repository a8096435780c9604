from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Clustering, Distribution, Reading, Stopping
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.cli.run import Run


def cocluster(
    run: "Run",
    inputs: Inputs,
    stopping: Stopping,
    method: Clustering,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """Find the submarkets of a bipartite graph: a tree of clusters of rows and columns.

    Example: mpiexec -n 4 spectra cocluster bids.csv --clusters 32 -o tree.h5 -o clusters.tsv
    """
    from spectra.jobs.clustering import cocluster

    run.deliver(cocluster(run.task(inputs), stopping, method, reading, distribution, checkpointing))
