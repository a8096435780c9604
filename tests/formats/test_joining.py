import numpy as np
from hypothesis import strategies as st

from spectra.formats.joining import Picked, joined
from spectra.parallel.columns import as_text
from tests.properties import for_all

word = st.text("aé€,", max_size=40)


@for_all(
    words=st.lists(word, min_size=4, max_size=4),
    rows=st.lists(st.tuples(st.integers(0, 2), word), max_size=8),
    between=word,
)
def test_joining_agrees_with_python(words, rows, between):
    picked = Picked(as_text(words)[1:], np.array([k for k, _ in rows], np.uint32))
    found = joined(between, picked, "\t", as_text([text for _, text in rows]), between)
    found.validate(full=True)
    assert found.to_pylist() == [f"{between}{words[1 + k]}\t{text}{between}" for k, text in rows]
