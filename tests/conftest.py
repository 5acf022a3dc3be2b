import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

# The data is tiny and the tests run side by side, where threads that wait for a busy core only cost time.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# A shell's background job ignores Ctrl-C, and so would the processes that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def fair(tmp_path, monkeypatch):
    """Run the `fair` command in this process, in an empty folder, and check its exit status."""
    from fair_core.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in arguments and result.stdout:
            result.json = json.loads(result.stdout)
        return result

    return invoke


@pytest.fixture
def fair_process(tmp_path):
    """Run the `fair` command in a new process, in the same folder as the `fair` fixture."""

    def invoke(*arguments, status=0, env=None):
        command = [sys.executable, "-m", "fair_core", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | (env or {}), capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return invoke
