"""How large a stored graph is, found without reading it and without starting MPI."""

from dataclasses import dataclass
from pathlib import Path

import h5py


@dataclass(frozen=True)
class GraphSize:
    nodes: int
    links: int
    is_weighted: bool = False
    name_bytes: int = 0  # of names that are text


def stored_size(path: Path) -> GraphSize | None:
    """None for anything but a stored graph. Whoever reads the file will say what is wrong."""
    try:
        if not path.is_file():  # a look at a pipe would use it up
            return None
        with h5py.File(path, "r", locking=False) as file:
            text = len(file["names/bytes"]) if isinstance(file["names"], h5py.Group) else 0
            return GraphSize(
                len(file["out_degrees"]), len(file["sources"]), "weights" in file, text
            )
    except (OSError, KeyError, ValueError, RuntimeError, TypeError):
        return None
