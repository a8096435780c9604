import sys

from tests.launching import launch

MODULE = """
import sys
import numpy as np
from spectra.compiled import Doubles, kernel

@kernel
def doubled(x: Doubles) -> Doubles:
    result = np.empty(len(x))
    for k in range(len(x)):
        result[k] = 2 * x[k]
    return result

print(doubled(np.arange(3.0)), len(doubled.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""

BORROWER = """
from helpers import shifted
from numbers_in_use import FACTOR
from spectra.compiled import kernel

@kernel
def scaled(x: int) -> int:
    return FACTOR * shifted(x)

print(scaled(1))
"""
HELPERS = "from spectra.compiled import helper\n@helper\ndef shifted(x): return x + {}"


def test_a_second_run_loads_kernels_without_setting_up_the_compiler(tmp_path):
    (path := tmp_path / "doubling.py").write_text(MODULE)
    outputs = [launch(sys.executable, path).stdout for _ in range(2)]
    assert outputs == ["[0. 2. 4.] 0 True\n", "[0. 2. 4.] 1 False\n"]


def test_kernels_run_where_no_folder_is_writable(tmp_path):
    (path := tmp_path / "doubling.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(path))
    assert launch(sys.executable, path, env=nowhere).stdout == "[0. 2. 4.] 0 True\n"


def test_the_cache_notices_changes_to_what_a_kernel_imports(tmp_path):
    (path := tmp_path / "borrower.py").write_text(BORROWER)
    for shift, factor in (1, 2), (10, 2), (10, 30):
        (tmp_path / "helpers.py").write_text(HELPERS.format(shift))
        (tmp_path / "numbers_in_use.py").write_text(f"FACTOR = {factor}")
        assert launch(sys.executable, path).stdout == f"{factor * (1 + shift)}\n"
