from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Clustering, Distribution, Reading, Stopping
from spectra.options.checkpointing import Checkpointing

if TYPE_CHECKING:
    from spectra.cli.run import Run


def cluster(
    run: "Run",
    inputs: Inputs,
    stopping: Stopping,
    method: Clustering,
    reading: Reading,
    distribution: Distribution,
    checkpointing: Checkpointing,
) -> None:
    """Find the communities of an ordinary graph: a tree of clusters of nodes.

    Example: mpiexec -n 4 spectra cluster friends.txt --clusters 12 -o tree.h5 -o clusters.tsv
    """
    from spectra.jobs.clustering import cluster

    run.deliver(cluster(run.task(inputs), stopping, method, reading, distribution, checkpointing))
