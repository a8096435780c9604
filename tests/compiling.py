"""Fill numba's cache, by importing every module. A second process may start from the other end."""

import importlib
import pkgutil
import sys

import spectra
from spectra.cli.launch import share_cores

if __name__ == "__main__":
    share_cores()
    names = [module.name for module in pkgutil.walk_packages(spectra.__path__, "spectra.")]
    for name in reversed(names) if sys.argv[1:] else names:
        if name != "spectra.__main__":
            importlib.import_module(name)
