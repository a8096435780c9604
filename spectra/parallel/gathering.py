"""Putting a short distributed column together: a sample, some offers, a few rows."""

from spectra.parallel.agree import Comm
from spectra.parallel.columns import Column, concatenate


def _packed(column: Column) -> Column:
    """A slice of text would be pickled with all the bytes that it was cut from."""
    return concatenate([column])


def everywhere(comm: Comm, column: Column) -> Column:
    """Collective. All ranks' items in rank order, on every rank."""
    return concatenate(comm.allgather(_packed(column)))


def on_first_rank(comm: Comm, column: Column) -> Column:
    """Collective. The same on rank 0, and no items on the others."""
    return concatenate(comm.gather(_packed(column)) or [column[:0]])
