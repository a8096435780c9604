import numpy as np
import pytest
import scipy.sparse


@pytest.fixture
def matrix():
    """Weighted, with loops, dangling nodes and an isolated one."""
    random = np.random.default_rng(1)
    dense = random.random((24, 24)) * (random.random((24, 24)) < 0.2)
    dense[[3, 7]] = dense[:, 7] = 0
    dense[2, 2] = 0.5
    return scipy.sparse.csr_array(dense)


@pytest.fixture
def market():
    """Three blocks of rows and columns, shuffled and faintly joined; and each one's block."""
    random = np.random.default_rng(2)
    rows, columns = random.permutation(30) % 3, random.permutation(21) % 3
    dense = np.where(rows[:, None] == columns, 5.0, 0.1 * (random.random((30, 21)) < 0.1))
    return scipy.sparse.csr_array(dense), rows, columns
