"""The files that the import benchmark reads. Each is made once; delete it to renew it."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from processes import run_spectra, say

LINKS_A_NODE, PAGES_A_HOST = 14, 200


def _made(path: Path, make: Callable[..., object], *arguments: object) -> Path:
    if not path.exists():
        say(f"making {path}")
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
            pool.submit(make, *arguments).result()
    return path


def integers(work: Path, links: int) -> Path:
    """A generated web graph."""
    path, size = work / f"web-{links}.el", ("--vertices", links // LINKS_A_NODE, "--edges", links)
    return _made(path, run_spectra, "generate", "web", *size, "--seed", 1, "-o", path)


def _write_urls(numbered: Path, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import csv

    names = csv.ReadOptions(column_names=["source", "target"])
    table = csv.read_csv(numbered, names, csv.ParseOptions(delimiter="\t"))
    count = max(column.to_numpy().max() for column in table.columns) + 1
    urls = pa.array(
        f"https://www.site-{k // PAGES_A_HOST}.example.org/articles/page-{k}.html"
        for k in range(count)
    )
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(pa.table([urls.take(c) for c in table.columns], ["a", "b"]), path, options)


def urls(work: Path, links: int) -> Path:
    """The same kind of graph, with a URL of about 55 bytes for each id."""
    path = work / f"urls-{links}.tsv"
    return _made(path, _write_urls, integers(work, links), path)


def _write_copies(original: Path, path: Path, copies: int) -> None:
    """Lists are coded relative to their node, so the bits of a graph can simply be repeated."""
    from spectra.formats.readers.bvgraph_codes import find_lists
    from spectra.formats.readers.common import read_properties

    facts = read_properties(original.with_suffix(".properties"))
    data, offsets = (np.fromfile(original.with_suffix(s), np.uint8) for s in (".graph", ".offsets"))
    starts, degrees = np.zeros((2, int(facts["nodes"]) + 1), np.int64)
    find_lists(offsets, data, 0, starts, degrees)
    offset_bits = np.sum(2 * np.frexp(np.diff(starts) + 1)[1] - 1)
    gaps = np.tile(np.unpackbits(offsets)[1 : 1 + offset_bits], copies)
    np.packbits(np.append(np.uint8(1), gaps)).tofile(path.with_suffix(".offsets"))
    facts |= {key: str(copies * int(facts[key])) for key in ("nodes", "arcs")}
    path.with_suffix(".properties").write_text("".join(f"{k}={v}\n" for k, v in facts.items()))
    np.packbits(np.tile(np.unpackbits(data)[: starts[-1]], copies)).tofile(path)


def bvgraph_and_text(work: Path, original: Path, copies: int) -> tuple[Path, Path]:
    """Disjoint copies of a BVGraph that has its offsets, and the same links as text."""
    path = work / f"{original.stem}-x{copies}.graph"
    text = path.with_suffix(".el")
    _made(path, _write_copies, original, path, copies)
    return path, _made(text, run_spectra, "export", path, "-o", text)
