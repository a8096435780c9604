import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.fft import dct

from spectra.linalg import lanczos
from spectra.parallel.ownership import Ownership
from tests.gathering import gather
from tests.properties import for_all


def solved(comm, spectrum, start, tol, ceiling=None):
    """Of the Laplacian with this spectrum whose eigenvectors are cosines, the first one constant.

    The start, and the whole vectors that come back, are sums of those eigenvectors.
    """
    size = len(spectrum)
    owners, cosines = Ownership.even(comm, size), dct(np.eye(size), norm="ortho").T
    mine, ones = owners.ids(), np.ones(owners.count)
    rows, x = (cosines.T * (1 - spectrum) @ cosines)[mine], np.empty(owners.count)

    def adjacent(result):
        result[:] = rows @ gather(comm, x)

    pencil = lanczos.Pencil(comm, size, size**2, size, ones, ones, x, adjacent)
    pair = lanczos.rough_pair(pencil, (start @ cosines)[mine], tol, 0.0, 1, ceiling)
    vector, residual = (cosines @ gather(comm, each) for each in pair[1:3])
    return pair._replace(vector=vector, residual=residual)


@for_all(examples=15, seed=st.integers(0, 999), tol=st.sampled_from([0.4, 0.05, 0.01]))
def test_the_residual_is_true_and_within_the_tolerance(comm, seed, tol):
    random = np.random.default_rng(seed)
    spectrum, start = np.append([0, 0.05], random.uniform(0.1, 2, 98)), random.random(100) + 1
    value, vector, residual, converged = solved(comm, spectrum, start, tol)
    assert converged
    assert (vector[0], vector @ vector) == pytest.approx((0, 1), abs=1e-9)
    assert vector @ start > 0
    assert residual == pytest.approx((spectrum - value) * vector, abs=1e-9)
    assert np.linalg.norm(residual) <= tol * value
    assert value == pytest.approx(0.05, rel=tol)


def test_two_distinct_eigenvalues_take_two_steps(comm):
    pair = solved(comm, np.array([0, 0.5, 0.5, 2, 2]), np.ones(5), 0.4)
    assert pair.value == pytest.approx(0.5)
    assert pair.vector == pytest.approx([0, 0.5**0.5, 0.5**0.5, 0, 0])


def test_a_full_basis_is_not_called_converged(comm, monkeypatch):
    monkeypatch.setattr(lanczos, "_STEP_RANGE", (6, 6))
    assert not solved(comm, np.linspace(0, 2, 200), np.ones(200), 0.01).converged


def test_smoothing_goes_on_where_the_basis_is_full(comm, monkeypatch):
    monkeypatch.setattr(lanczos, "_STEP_RANGE", (6, 6))
    pair = solved(comm, np.linspace(0, 2, 201), np.ones(201), 0.01, ceiling=2.0)
    assert pair.converged
    assert (pair.value, pair.vector[1]) == pytest.approx((0.01, 1), rel=1e-3)
