"""Every option, defined once: its type, default, help and valid range.

The command line and `--config` files are derived from these classes. This package imports nothing
heavy, so that `--help` answers at once.
"""

from spectra.options.base import Common, Options, require
from spectra.options.clustering import Clustering, Stopping
from spectra.options.distribution import Distribution
from spectra.options.ranking import Ranking
from spectra.options.reading import Reading

__all__ = [
    "Clustering",
    "Common",
    "Distribution",
    "Options",
    "Ranking",
    "Reading",
    "Stopping",
    "require",
]
