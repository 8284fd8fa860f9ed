"""A long-running program whose memory is read while it runs, and which may be killed at any moment."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from loadtest import LoadTestError
from loadtest.process import Command, failure

_PATIENCE_SECONDS = 300
_POLL_SECONDS = 0.05
_SHOWN_LOG_CHARS = 4000


class Service:
    def __init__(self, command: Command, env: Mapping[str, str], log: Path) -> None:
        self._command = command
        self._log = log
        with log.open("wb") as file:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def log(self) -> str:
        return self._log.read_text()

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure()

    def wait_until(self, what: str, has_happened: Callable[[], bool]) -> float:
        """Returns the seconds that it took."""
        started = time.monotonic()
        while not has_happened():
            self.require_running()
            if time.monotonic() - started > _PATIENCE_SECONDS:
                raise LoadTestError(f"waited {_PATIENCE_SECONDS} s until {what}:\n{self._log_end()}")
            time.sleep(_POLL_SECONDS)
        return time.monotonic() - started

    def rss(self) -> int:
        return self._memory("VmRSS")

    def cpu_seconds(self) -> float:
        self.require_running()
        after_name = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = after_name[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def own_memory(self) -> int:
        """RSS without the program's pages, which the system drops and reads again as it likes."""
        return self._memory("RssAnon")

    def open_files(self) -> int:
        return self._count("fd")

    def threads(self) -> int:
        return self._count("task")

    def take_peak_rss(self) -> int:
        """The peak since the start, or since the last call."""
        peak = self._memory("VmHWM")
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")
        return peak

    def kill(self) -> bool:
        """Returns whether it was still running."""
        self._process.kill()
        return self._process.wait() == -signal.SIGKILL

    def hang_up(self) -> None:
        self._process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        self._process.terminate()
        self.wait()

    def wait(self, good_statuses: Collection[int] = (0,)) -> None:
        try:
            if self._process.wait(_PATIENCE_SECONDS) not in good_statuses:
                raise self._failure()
        except subprocess.TimeoutExpired as error:
            raise LoadTestError(f"{error}:\n{self._log_end()}") from error

    def _memory(self, field: str) -> int:
        self.require_running()
        [kib] = re.findall(rf"{field}:\s+(\d+) kB", Path(f"/proc/{self._process.pid}/status").read_text())
        return int(kib) * 1024

    def _count(self, folder: str) -> int:
        self.require_running()
        return sum(1 for _ in Path(f"/proc/{self._process.pid}/{folder}").iterdir())

    def _log_end(self) -> str:
        return self.log()[-_SHOWN_LOG_CHARS:]

    def _failure(self) -> LoadTestError:
        return failure(self._command, self._process.returncode, self._log_end())
