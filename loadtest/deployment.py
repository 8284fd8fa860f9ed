"""A separate `adxflow local`, and a collector that delivers to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from loadtest import LoadTestError
from loadtest.collector import Collector
from loadtest.output import count_rows
from loadtest.process import Command, MeasuredProcess, scratch_folder
from loadtest.schema import Schema, schema_text
from loadtest.sender import HOST, reserved_port, wait_until_listening
from loadtest.service import Service

_DATABASE = "logs"


@dataclass(frozen=True)
class Cluster:
    """Its port refuses connections except while `serving`."""

    collector: Collector
    folder: Path
    port: int

    def create_table(self, table: str, schema: Schema) -> None:
        self.collector.ask(["query", f".create table {table} ({schema_text(schema)})"], self.folder)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.collector.serve(["local", "--listen", f"{HOST}:{self.port}"], self.folder) as service:
            wait_until_listening(self.port, service.require_running)
            yield

    def files(self, table: str) -> list[Path]:
        return list((self.folder / "data" / "local" / _DATABASE / table).glob("*.parquet"))

    def require_rows(self, table: str, expected: int) -> None:
        if (rows := count_rows(self.files(table))) != expected:
            raise LoadTestError(f"the table {table} has {rows:,} rows for {expected:,} events")


@dataclass(frozen=True)
class Deployment:
    """A collector's folder and port, which outlast its runs, and its cluster."""

    collector: Collector
    folder: Path
    port: int
    cluster: Cluster

    def configure(
        self,
        properties: Mapping[str, object],
        cluster_port: int | None = None,
        blocks: Mapping[str, object] | None = None,
    ) -> None:
        """`properties` are the target's, and `blocks` the rest of the config."""
        address = {"endpoint": f"http://{HOST}:{cluster_port or self.cluster.port}", "database": _DATABASE}
        target = {"name": "cluster", "type": "azdx", "properties": {**address, **properties}}
        self._config.write_text(json.dumps({"targets": [target], **(blocks or {})}))

    def start(self, arguments: Command = ()) -> Service:
        return self.collector.serve(["run", "--config", self._config, *arguments], self.folder)

    def start_listener(self, arguments: Command = ()) -> Service:
        return self.start(["--listen", f"{HOST}:{self.port}", *arguments])

    def measure_listener(self, arguments: Command = ()) -> MeasuredProcess:
        return self.collector.measure(
            ["--config", self._config, "--listen", f"{HOST}:{self.port}", *arguments], self.folder
        )

    @contextmanager
    def listening(self, arguments: Command = ()) -> Iterator[Service]:
        with self.start_listener(arguments) as service:
            wait_until_listening(self.port, service.require_running)
            yield service

    def has_sealed_all(self) -> bool:
        status = self._queue("status")
        return status.count(" 0 in the journal") == status.count(" in the journal")

    def has_delivered_all(self) -> bool:
        return "Nothing is queued" in self._queue("status")

    def dead_records(self) -> list[str]:
        return self._queue("dead", "--records").splitlines()

    def blob_count(self) -> int:
        return sum(1 for _ in self.folder.glob("data/blobs/*"))

    def disk_use(self) -> int:
        """The space that the data folder's files take, which the collector may be deleting meanwhile."""
        blocks = 0
        for path in (self.folder / "data").rglob("*"):
            with suppress(FileNotFoundError):
                blocks += path.stat().st_blocks
        return blocks * 512

    @property
    def _config(self) -> Path:
        return self.folder / "config.yaml"

    def _queue(self, *arguments: str) -> str:
        return self.collector.ask(["queue", *arguments, "--config", self._config], self.folder)


@contextmanager
def fresh_deployment(collector: Collector) -> Iterator[Deployment]:
    with ExitStack() as stack:
        enter = stack.enter_context
        cluster = Cluster(collector, enter(scratch_folder()), enter(reserved_port()))
        yield Deployment(collector, enter(scratch_folder()), enter(reserved_port()), cluster)
