import numpy as np
import pytest
from hypothesis import strategies as st

from spectra.parallel import halo
from spectra.parallel.ownership import Ownership
from tests.properties import for_all


@pytest.mark.parametrize("window", [1, 70, "table"])
@for_all(count=st.integers(1, 600), wanted=st.integers(0, 40))
def test_ghosts_mirror_their_owners(comm, monkeypatch, window, count, wanted):
    setting = ("IDS_FOR_A_TABLE", 0) if window == "table" else ("SMALLEST_WINDOW", window)
    monkeypatch.setattr(halo, *setting)
    owners = Ownership.even(comm, count)
    ids = np.random.default_rng([count, comm.rank]).integers(0, count, wanted, np.uint32)
    local = ids.copy()
    exchange = halo.Halo(owners, halo.localize(owners, local))
    assert exchange.extended(owners.ids() * 0.5)[local].tolist() == (ids * 0.5).tolist()

    uses = exchange.collect(np.bincount(local, minlength=exchange.size))
    everyone = np.bincount(np.concatenate(comm.allgather(ids)), minlength=count)
    assert uses.tolist() == everyone[owners.start : owners.stop].tolist()
    exchange.destroy()
