"""Fixtures for every interop test. Start the tests with `tests/interop/run`."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from management import Management, serve
from program import Adxflow

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class LocalCluster:
    url: str
    data_dir: Path


@pytest.fixture(scope="session", autouse=True)
def isolated_environment() -> Iterator[None]:
    """Keeps the developer's own settings, credentials and proxy out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("ADXFLOW_", "AZURE_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def binary() -> Path:
    return Path(os.environ["INTEROP_BINARY"]).resolve()


@pytest.fixture
def adxflow(binary: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Adxflow:
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Adxflow(binary, tmp_path)


@pytest.fixture
def management() -> Iterator[Management]:
    with serve() as server:
        yield server


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Third-party sample data, which is not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def local(binary: Path, tmp_path: Path) -> Iterator[LocalCluster]:
    """An empty `adxflow local` on a port of its own."""
    data_dir = tmp_path / "data"
    command = [str(binary), "local", "--listen", "127.0.0.1:0", "--data-dir", str(data_dir)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield LocalCluster(process.stdout.readline().strip(), data_dir)
        finally:
            process.terminate()
    assert process.returncode == 0
