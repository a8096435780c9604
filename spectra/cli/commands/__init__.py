"""A module for each command, with a function of the same name.

Each imports its job only when it runs, so that `--help` stays quick.
"""

import keyword
from collections.abc import Callable
from importlib import import_module

_PANELS = {
    "Ranking": "pagerank hits compare",
    "Clustering": "cocluster cluster cut describe",
    "Coordinates and similarity": "svd embed interpolate similar",
    "Structure": "stats components cores order",
    "Looking at results": "lookup plot report",
    "Graph files": "import export generate",
    "Running on many ranks": "partition bench submit doctor",
}
PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names.split()}


def function_of(command: str) -> Callable[..., None]:
    name = command + "_" * keyword.iskeyword(command)
    return getattr(import_module(f"{__name__}.{name}"), name)
