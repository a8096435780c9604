from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading

if TYPE_CHECKING:
    from spectra.cli.run import Run


def import_(run: "Run", inputs: Inputs, reading: Reading, distribution: Distribution) -> None:
    """Store a graph, so that later commands read it at the speed of the disk.

    Example: mpiexec -n 4 spectra import 'edges/part-*.gz' -o graph.h5
    """
    from spectra.jobs.saving import store
    from spectra.jobs.task import Task

    run.require_output("graph.h5")
    store(Task(run.comm, run.begin(inputs), run.figures), run.outputs, reading, distribution)
