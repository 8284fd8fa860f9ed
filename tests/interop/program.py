"""Runs adxflow in a scratch folder."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# Only a test that is failing waits this long.
PATIENCE_SECONDS = 120

Row = dict[str, Any]


@dataclass(frozen=True)
class Printed:
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout + self.stderr

    def json_lines(self) -> list[Row]:
        # Not `splitlines`, which also splits at characters that a JSON string may hold.
        return [json.loads(line) for line in self.stdout.split("\n") if line]


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[str]

    def finish(self, exits: int = 0) -> Printed:
        printed = Printed(*self.process.communicate(timeout=PATIENCE_SECONDS))
        assert self.process.returncode == exits, printed.text
        return printed


@dataclass(frozen=True)
class Adxflow:
    binary: Path
    folder: Path

    @property
    def data_dir(self) -> Path:
        return self.folder / "adxflow-data"

    def write_input(self, records: Iterable[Row]) -> Path:
        path = self.folder / "input.ndjson"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return path

    @contextmanager
    def start(self, *arguments: str | Path) -> Iterator[Running]:
        with subprocess.Popen(
            [self.binary, *arguments],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            try:
                yield Running(process)
            finally:
                process.kill()

    def run(self, *arguments: str | Path, exits: int = 0) -> Printed:
        with self.start(*arguments) as running:
            return running.finish(exits)

    def convert(self, *arguments: str | Path, exits: int = 0) -> list[Path]:
        """Runs with `--out`, and returns the Parquet files in the order in which they were written."""
        self.run("run", *arguments, "--out", "out", exits=exits)
        return sorted(self.folder.glob("out/events/*.parquet"))

    def query(self, text: str) -> list[Row]:
        return self.run("query", text, "--output", "json").json_lines()

    def dead_letters(self) -> list[Row]:
        return self.run("queue", "dead").json_lines()


def read_parquet(files: Iterable[Path]) -> pa.Table:
    """A file from before an inferred table was widened has nulls in the later columns."""
    return pa.concat_tables(map(pq.read_table, files), promote_options="default")


def rows(adxflow: Adxflow) -> list[Row]:
    files = sorted(adxflow.folder.glob("out/events/*.parquet"))
    return read_parquet(files).to_pylist() if files else []


def wait_until(has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not has_happened():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
