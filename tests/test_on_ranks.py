import sys

import pytest

from tests.launching import ROOT, launch


@pytest.mark.timeout(520)
@pytest.mark.parametrize("ranks", [2, 3])
def test_collective_tests_pass_on_several_ranks(ranks):
    arguments = ["-m", "pytest", "-q", "-m", "collective", "-p", "no:cacheprovider"]
    run = launch(sys.executable, *arguments, ranks=ranks, timeout=500, cwd=ROOT)
    assert run.returncode == 0, run.stderr + run.stdout
    assert run.stdout.count(" passed") == ranks
