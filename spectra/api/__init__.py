"""The Python functions. `spectra` itself exports them, each on first use.

`functions`, `results`, `keywords`, `messages`, `part` and `ranks` can be imported without starting
MPI, as `help(spectra)` does. The other modules are imported once a call has started it.
"""
