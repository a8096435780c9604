import numpy as np
import pytest
from hypothesis import strategies as st

from spectra.errors import InputError
from spectra.parallel import exchange
from spectra.parallel.agree import agreeing
from spectra.parallel.columns import as_text
from spectra.parallel.ownership import Ownership, check_index_width
from spectra.parallel.sort import Sorting
from tests.gathering import gather, share
from tests.properties import for_all


@pytest.fixture(params=[3, exchange.MESSAGE_BYTES])
def message_bytes(request, monkeypatch):
    monkeypatch.setattr(exchange, "MESSAGE_BYTES", request.param)


@for_all(words=st.lists(st.text(max_size=6), min_size=1, max_size=20), seed=st.integers(0, 99))
def test_fetch_and_place_move_text_anywhere(comm, message_bytes, words, seed):
    owners = Ownership.even(comm, len(words))
    order = np.random.default_rng(seed).permutation(len(words)).astype(np.uint32)
    fetched = exchange.fetch(owners, as_text(share(comm, words)), share(comm, order))
    assert gather(comm, fetched) == [words[i] for i in order]
    (placed,) = exchange.place(owners, share(comm, order), fetched)
    assert gather(comm, placed) == words


@for_all(rows=st.lists(st.tuples(st.integers(0, 3), st.text("abé", max_size=3)), max_size=40))
def test_sorting_agrees_with_python(comm, message_bytes, rows):
    mine = share(comm, rows)
    keys = [np.array([row[0] for row in mine], float), as_text([row[1] for row in mine])]
    sorting = Sorting(comm, keys)
    result = list(zip(*(gather(comm, sorting.apply(key)) for key in keys), strict=True))
    assert result == sorted(rows)
    assert [result[place] for place in gather(comm, sorting.positions())] == rows


def test_sorting_spreads_rows_evenly_even_if_one_rank_had_them_all(comm):
    keys = np.arange(30_000 if comm.rank == 0 else 0) ** 2
    assert Sorting(comm, [keys]).owners.count == pytest.approx(30_000 / comm.size, rel=0.2)


@for_all(costs=st.lists(st.integers(0, 50), max_size=40))
def test_ranges_miss_the_mean_cost_by_at_most_one_item(comm, costs):
    owners = Ownership.of_costs(comm, np.array(share(comm, costs), float))
    assert (owners.bounds[0], owners.total) == (0, len(costs))
    mine = sum(costs[owners.start : owners.stop])
    assert abs(mine - sum(costs) / comm.size) <= max(costs, default=0)


def test_an_error_on_the_last_rank_reaches_all(comm):
    with pytest.raises(InputError, match="from the last"), agreeing(comm):
        if comm.rank == comm.size - 1:
            raise InputError("from the last")


def test_three_billion_links_need_two_ranks():
    check_index_width(10**9, 10**9, 3 * 10**9)
    with pytest.raises(InputError, match="2 or more ranks"):
        check_index_width(10**9, 3 * 10**9, 3 * 10**9)
    with pytest.raises(InputError, match="nodes"):
        check_index_width(2**31)
