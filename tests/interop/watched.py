"""A collector with an HTTP source and an admin address."""

import json
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.request import urlopen

from program import PATIENCE_SECONDS, Adxflow, Running


@dataclass(frozen=True)
class Watched:
    adxflow: Adxflow
    running: Running
    admin: str
    source: str

    def post(self, lines: str) -> None:
        urlopen(self.source, lines.encode()).close()

    def metrics(self) -> str:
        with urlopen(f"{self.admin}/metrics") as reply:
            return reply.read().decode()

    def wait_for(self, has_happened: Callable[[str], object]) -> str:
        """Returns the first metrics in which it has."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not has_happened(metrics := self.metrics()):
            assert time.monotonic() < deadline, metrics
            time.sleep(0.05)
        return metrics

    def reload(self, text: str) -> None:
        (self.adxflow.folder / "config.yml").write_text(text)
        self.running.process.send_signal(signal.SIGHUP)


@contextmanager
def watch(adxflow: Adxflow, config: dict[str, Any]) -> Iterator[Watched]:
    (adxflow.folder / "config.yml").write_text(json.dumps(config))
    with adxflow.start("run", "-c", "config.yml", "--admin", "0", "--listen", "0") as running:
        assert running.process.stderr
        lines = (line for line in running.process.stderr if " INFO " in line)
        urls = (url for line in lines for url in re.findall(r"http://\S+", line))
        yield Watched(adxflow, running, admin=next(urls), source=next(urls))
