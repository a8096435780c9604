"""The benchmark's graphs. Their files in the work folder are made once; delete them to renew."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pagerank_peers import Links, Scores
from processes import run_spectra, say
from pyarrow import csv, parquet

# name: (generator, nodes, links)
GENERATED = {
    "web": ("web", 2_800_000, 40_000_000),
    "rmat": ("rmat", 1 << 21, 30_000_000),
    "tiny": ("web", 1_000, 10_000),
}


@dataclass(frozen=True)
class Workload:
    """A graph on the nodes 0 .. n-1, as text and as a store, with its exact scores."""

    name: str
    work: Path

    def file(self, ending: str) -> Path:
        return self.work / f"{self.name}.{ending}"

    def size(self) -> tuple[int, int]:
        """Nodes and links."""
        with h5py.File(self.file("h5")) as store:
            return int(store.attrs["nodes"]), int(store.attrs["edges"])

    def calibration(self) -> dict[str, float]:
        if not self.file("steps.json").exists():
            say(f"{self.name}: finding the exact scores, and the steps that the peers need")
            # A child's peak memory starts from its parent's, so the parent has to stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(self._calibrate).result()
        return json.loads(self.file("steps.json").read_text())

    def _calibrate(self) -> None:
        from pagerank_truth import calibrate

        exact, steps = calibrate(Links.read(self.file("el"), self.size()[0]))
        np.save(self.file("exact.npy"), exact)
        self.file("steps.json").write_text(json.dumps(steps))

    def error(self, nodes: NDArray[np.int64], scores: Scores) -> float:
        """The true 1-norm error. Text names no isolated node; without them, the rest scale up."""
        self.calibration()
        exact = np.load(self.file("exact.npy"))[nodes]
        return float(np.abs(scores - exact / exact.sum()).sum())


def generated(name: str, work: Path) -> Workload:
    workload, (kind, nodes, links) = Workload(name, work), GENERATED[name]
    for path in map(workload.file, ("h5", "el")):
        if not path.exists():
            say(f"{name}: generating {path}")
            size = "--vertices", nodes, "--edges", links
            run_spectra("generate", kind, *size, "--seed", 1, "-o", path)
    return workload


def _write_numbered(links: Path, text: Path) -> None:
    """The peers need the ids 0 .. n-1. Names get them in ascending order, which keeps locality."""
    table = parquet.read_table(links)
    names = pc.unique(pa.chunked_array(table[0].chunks + table[1].chunks)).sort()
    numbered = pa.table([pc.index_in(ends, names) for ends in table.columns], table.column_names)
    csv.write_csv(numbered, text, csv.WriteOptions(include_header=False, delimiter="\t"))


def from_file(path: Path, work: Path) -> Workload:
    """Any file that spectra reads, without its weights and its isolated nodes."""
    workload = Workload(Path(path.name.removesuffix(".gz")).stem, work)
    if workload.name in GENERATED:
        sys.exit(f"{path}: {workload.name} is the name of a generated graph; rename the file")
    if not workload.file("el").exists():
        say(f"{workload.name}: converting {path}")
        run_spectra("export", path, "--unweighted", "-o", links := workload.file("links.parquet"))
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_write_numbered, links, workload.file("el")).result()
        links.unlink()
    if not workload.file("h5").exists():
        run_spectra("import", workload.file("el"), "-o", workload.file("h5"))
    return workload
