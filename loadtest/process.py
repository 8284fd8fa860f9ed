"""Runs a program and measures what it used."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from loadtest import WORK_DIR, LoadTestError

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_rss: int


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A fresh folder on a real disk. The system's may be in memory, where fsync is free."""
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="run-", dir=WORK_DIR) as folder:
        yield Path(folder)


def output_of(command: Command, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    result = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise failure(command, result.returncode, result.stderr)
    return result.stdout


class MeasuredProcess:
    """A program under GNU time.

    Linux starts a child's peak RSS at its parent's, so a child of this process would be charged for
    Python and DuckDB. CPU time comes from wait4, as GNU time rounds it to 10 ms.
    """

    def __init__(
        self, command: Command, env: Mapping[str, str], folder: Path, stdin: IO[bytes] | None = None
    ) -> None:
        if not shutil.which("time"):
            raise LoadTestError("GNU time is needed: install the `time` package")
        self._command = command
        self._log = folder / "log.txt"
        self._peak_rss_kib = folder / "peak-rss.txt"
        with self._log.open("wb") as log:
            self._started = time.perf_counter()
            self._process = subprocess.Popen(
                ["time", "--format=%M", f"--output={self._peak_rss_kib}", *command],
                env=env,
                stdin=stdin or subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def __enter__(self) -> "MeasuredProcess":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            self.kill()
            self._process.wait()

    def kill(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)

    def require_running(self) -> None:
        if (status := self._process.poll()) is not None:
            raise failure(self._command, status, self._log.read_text())

    def interrupt(self) -> None:
        """Sends SIGINT, which reaches the program and which GNU time sits out."""
        os.killpg(self._process.pid, signal.SIGINT)

    def wait(self, good_statuses: Collection[int] = (0,)) -> Usage:
        _, wait_status, used = os.wait4(self._process.pid, 0)
        wall_seconds = time.perf_counter() - self._started
        self._process.returncode = os.waitstatus_to_exitcode(wait_status)
        if self._process.returncode not in good_statuses:
            raise failure(self._command, self._process.returncode, self._log.read_text())
        # A status other than 0 is reported above the figure.
        peak_rss_kib = int(self._peak_rss_kib.read_text().split()[-1])
        return Usage(used.ru_utime + used.ru_stime, wall_seconds, peak_rss_kib * 1024)


def failure(command: Command, status: int, log: str) -> LoadTestError:
    return LoadTestError(f"{shlex.join(map(str, command))}\nexited with status {status}:\n{log.strip()}")
