"""How near the PageRank sweep comes to the memory bandwidth of the ranks that run it.

mpiexec -n 2 python bandwidth.py GRAPH.h5      a graph much larger than the caches
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from mpi4py import MPI

from spectra.jobs.loading import load_graph
from spectra.linalg.sweeps import sweep
from spectra.linalg.walk import Walk
from spectra.options import Distribution, Reading

STREAMED_BYTES, TURNS = 400_000_000, 7
COMM = MPI.COMM_WORLD


def gigabytes_a_second(action: Callable[[], object], size: int) -> float:
    """All ranks together, each moving `size` bytes, in their best turn."""
    seconds = []
    for _ in range(TURNS):
        COMM.Barrier()
        began = time.perf_counter()
        action()
        COMM.Barrier()
        seconds.append(time.perf_counter() - began)
    return COMM.allreduce(size) / min(seconds) / 1e9


def main() -> None:
    stream = np.ones(STREAMED_BYTES // 4, np.uint32)
    streaming = gigabytes_a_second(stream.max, stream.nbytes)
    del stream

    walk = Walk(load_graph(COMM, [Path(sys.argv[1])], Reading(unweighted=True), Distribution()))
    starts, stops, _ = walk.rows
    constant, scale = np.ones(walk.count, np.float32), (0.85 / walk.divisors).astype(np.float32)
    x = np.ones(walk.halo.size, np.float32)
    # The least that it can move: each id, a row's bounds, constant and scale, and x in and out.
    size = 4 * int((stops - starts).sum()) + 20 * walk.count + x.nbytes
    sweeping = gigabytes_a_second(lambda: sweep(*walk.rows, None, constant, scale, x, x[:0]), size)
    walk.destroy()
    if COMM.rank == 0:
        print(f"streaming {streaming:.1f} GB/s, sweep {sweeping:.1f}: {sweeping / streaming:.0%}")


if __name__ == "__main__":
    main()
