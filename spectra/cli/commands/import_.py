from typing import TYPE_CHECKING

from spectra.cli.parsing import Inputs
from spectra.options import Distribution, Reading, require

if TYPE_CHECKING:
    from spectra.cli.run import Run


def import_(run: "Run", inputs: Inputs, reading: Reading, distribution: Distribution) -> None:
    """Store a graph, so that later commands read it at the speed of the disk.

    Example: mpiexec -n 4 spectra import 'edges/part-*.gz' -o graph.h5
    """
    from spectra.distribute.partition import require_library
    from spectra.jobs.loading import load_graph, summarize
    from spectra.jobs.saving import save_graph

    run.require_output("graph.h5")
    require_library(distribution)
    for path in run.outputs:
        require(path.suffix.lower() == ".h5", f"-o {path}: a stored graph's name ends in .h5")
    graph = load_graph(run.comm, run.begin(inputs), reading, Distribution())
    run.figures |= summarize(graph)
    save_graph(graph, run.outputs, distribution)
