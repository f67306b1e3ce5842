import subprocess

import pytest
from e2e.conftest import pipe, pytest_runtest_makereport  # noqa: F401

from package.roots import Root


@pytest.fixture
def root(tmp_path):
    """A fresh minimal system of this machine's release."""
    system = Root(tmp_path / "root")
    yield system
    system.close()
    subprocess.run(["rm", "-rf", "--one-file-system", system.path], check=True)
