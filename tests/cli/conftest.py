import pytest

from tests.launching import ENVIRONMENT


@pytest.fixture
def fake(tmp_path):
    """fake(name, body) puts a shell script on the PATH of the environment that it returns."""

    def install(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
        return {"PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}"}

    return install
