"""Which format the input is in, and which of its files hold the links and which the nodes."""

import re
from collections.abc import Sequence
from pathlib import Path

from spectra.errors import InputError
from spectra.formats.inputs import CRAWL_FOLDERS
from spectra.formats.text.files import TextFile
from spectra.options.reading import Format

_BANNERS: dict[Format, bytes] = {
    "mtx": rb"(?i)\s*%%?matrixmarket\s",
    "konect": rb"(?i)\s*%\s+(sym|asym|bip)\s+(\w*(weighted|signed)|positive|dynamic)\b",
    "snap": rb"(?i)\s*(#[^\r\n]*[\r\n]+)*#\s+nodes:\s*[0-9]+\s+edges:",
    "parquet": b"PAR1\x15",
    "petsc": rb"(\0{4})?\0\x12\x7b\x50",
}
_SUFFIXES: dict[str, Format] = {
    ".mtx": "mtx",
    ".mm": "mtx",
    ".smat": "smat",
    ".graph": "metis",
    ".metis": "metis",
    ".e": "graphalytics",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".npz": "npz",
    ".petsc": "petsc",
}
# As edge lists these would give a wrong graph, or a message that misleads.
_UNREAD = (".xls", ".xlsb", ".ods", ".zip", ".tar", ".tgz", ".gml", ".graphml", ".gexf", ".json")
_MAIN_FILES = {".properties": (".graph", ".e"), ".offsets": (".graph",), ".v": (".e",)}
_LOOKED_AT = 1 << 12


def format_of(files: Sequence[TextFile]) -> Format:
    """What the first file's banner or extension says. The others must not be named otherwise."""
    file = files[0]
    for other in files:
        if _SUFFIXES.get(other.suffix) != _SUFFIXES.get(file.suffix):
            raise InputError(
                f"{file.name} and {other.name} are named like different formats; "
                "give only the parts of one table, or pass --format"
            )
    if file.suffix == ".graph" and (file.beside(".properties") or b"\0" in file.start(_LOOKED_AT)):
        return "bvgraph"
    start = file.start(_LOOKED_AT)
    for name, banner in _BANNERS.items():
        if re.match(banner, start):
            return name
    if file.suffix in (".adj", ".adjlist"):
        raise InputError(f"{file.name}: pass --format adjacency, or --format edges if it is one")
    if file.suffix in _UNREAD:
        raise InputError(
            f"{file.name}: spectra does not read {file.suffix} files; "
            "unpack it or save it as CSV, or pass --format edges if it is an edge list"
        )
    return _SUFFIXES.get(file.suffix, "edges")


def is_parquet(file: TextFile) -> bool:
    return _SUFFIXES.get(file.suffix) == "parquet" or file.start(5) == _BANNERS["parquet"]


def check_is_text(file: TextFile) -> None:
    """For a list of nodes, which would otherwise be refused for its encoding."""
    if file.suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
        raise InputError(f"{file.name}: this list cannot be read from a workbook; save it as text")


def _main_file(path: Path) -> Path:
    """Any file of a BVGraph or a Graphalytics graph stands for the one that has its links."""
    file = TextFile(path)
    return next(filter(None, map(file.beside, _MAIN_FILES.get(file.suffix, ()))), path)


def _is_called(path: Path, word: str) -> bool:
    return word in (path.parent.name, re.sub(r".*[-_]|\..*", "", path.name))


def links_and_nodes(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files of links, and any files of nodes that come with them."""
    paths = list(dict.fromkeys(map(_main_file, paths)))
    if (file := TextFile(paths[0])).suffix == ".e" and (nodes := file.beside(".v")):
        return paths, [nodes]
    edges, vertices = ([p for p in paths if _is_called(p, word)] for word in CRAWL_FOLDERS)
    return (edges, vertices) if edges and sorted(edges + vertices) == sorted(paths) else (paths, [])
