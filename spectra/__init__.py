"""PageRank and recursive spectral co-clustering of very large graphs, under MPI.

    >>> spectra.pagerank(matrix).scores
    >>> spectra.cocluster("bids.csv", clusters=32).to_pandas()

A graph is a path, a SciPy, NumPy or PETSc matrix, a table of edges or a NetworkX graph. Options
are the command's flags, as keywords. Nothing is imported, and no MPI starts, until it is used.
"""

__version__ = "0.1.0"

_HOMES = {
    "api.functions.clustering": "cluster cocluster cut describe",
    "api.functions.ranking": "pagerank",
    "api.part": "Part",
    "api.ranks": "world",
    "api.results": "NodeValues Result Scores Summary Tree",
    "errors": "InputError NotConvergedError SpectraError",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOME_OF:
        raise AttributeError(f"module 'spectra' has no attribute {name!r}")
    return getattr(import_module(f"spectra.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOME_OF])
