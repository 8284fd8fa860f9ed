"""Changes the members of a consumer group under load and accounts for every event; then times one member."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from threading import Event
from uuid import uuid4

from pyarrow import parquet

from loadtest import LoadTestError
from loadtest.bounds import Bounds
from loadtest.broker import PARTITIONS, TOPIC_BYTES, Broker
from loadtest.collector import Collector
from loadtest.numbered import NUMBER
from loadtest.output import count_rows, output_folder, parquet_files
from loadtest.process import Command, scratch_folder
from loadtest.report import Row, markdown, progress
from loadtest.schema import Schema, schema_text
from loadtest.service import Service
from loadtest.workload import Workload, read_lines

_MEMBERS = 3
_SHORT_SESSIONS = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}
# Under the classic protocol the mock refuses the commit of an orderly hand-over, which a broker takes.
_CONSUMER_PROTOCOL = {"group.protocol": "consumer"}
_TICK_SECONDS = 0.02
# The load would take this long to use up its input, unless that is faster than the mock could keep it.
_LOAD_SECONDS = 40
_TOP_RATE = 5000
_SETTLING_SECONDS = 1.5
_PATIENCE_SECONDS = 120
_SAMPLE_LINES = 20_000


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> str:
    rows: list[Row] = []
    bounds = Bounds()
    for workload in workloads:
        row = {"Input": workload.name}
        for case, is_orderly in {"kill -9": False, "SIGTERM": True}.items():
            progress(f"{workload.name}: {case}")
            sent, copies = _change_members(collector, workload, is_orderly)
            lost = sum(not copies[number] for number in range(sent))
            twice = sum(count > 1 for count in copies.values())
            row |= {
                f"{case}: events": f"{sent:,}",
                f"{case}: lost": f"{lost:,}",
                f"{case}: twice": f"{twice:,}",
            }
            bounds.require(not lost, f"{workload.name}, {case}: {lost:,} lost")
            bounds.require(not (is_orderly and twice), f"{workload.name}, {case}: {twice:,} twice")
        cpu_seconds, peak_rss = min(_drain(collector, workload, runs))
        row["Events/CPU-s"] = f"{workload.rows / cpu_seconds:,.0f}"
        row["MB/CPU-s"] = f"{workload.size / cpu_seconds / 1e6:,.0f}"
        rows.append(row | {"Peak RSS, MB": f"{peak_rss / 1e6:.0f}"})
    method = (
        f"{_MEMBERS} instances share {PARTITIONS} partitions of librdkafka's mock cluster. Under load "
        "one is sent the signal, and when its partitions have moved a new one is added. What the killed one "
        f"had queued is delivered by a last run. Speed is the best of {runs} by the CPU time of one instance "
        "that reads the whole input, one event a message in lz4 batches, durably to Parquet."
    )
    return bounds.judge(markdown(rows, method, [collector.version(), Broker.version()]))


@dataclass(frozen=True)
class _Group:
    broker: Broker
    topics: Sequence[str]
    schema: Schema
    name: str
    options: Mapping[str, object] = field(default_factory=lambda: _SHORT_SESSIONS)

    def committed(self) -> list[int]:
        return self.broker.committed(self.name, self.topics)

    def arguments(self, folder: Path) -> Command:
        """Those of a member, after `run`."""
        properties = {
            "brokers": self.broker.address,
            "topics": self.topics,
            "group": self.name,
            "options": self.options,
        }
        source = {"name": "bus", "type": "kafka", "parser": "json", "properties": properties}
        (folder / "config.yaml").write_text(json.dumps({"sources": [source]}))
        return ["--config", folder / "config.yaml", *self.target(folder)]

    def target(self, folder: Path) -> Command:
        return ["--out", output_folder(folder), "--schema", schema_text(self.schema)]


def _change_members(collector: Collector, workload: Workload, is_orderly: bool) -> tuple[int, Counter[int]]:
    """Returns how many events were sent, and the copies of each that were stored."""
    with Broker() as broker, ExitStack() as stack:
        broker.create("logs")
        options = _CONSUMER_PROTOCOL if is_orderly else _SHORT_SESSIONS
        group = _Group(broker, ["logs"], (NUMBER, *workload.schema), "readers", options)
        folders = [stack.enter_context(scratch_folder()) for _ in range(_MEMBERS + 1)]

        def join(places: Sequence[Path]) -> list[Service]:
            members = [
                stack.enter_context(collector.serve(["run", *group.arguments(at)], at)) for at in places
            ]
            for member in members:
                _wait_for_partitions(member)
            return members

        leaver, *stayers = join(folders[:_MEMBERS])
        with _loading(broker, workload) as sent:
            time.sleep(_SETTLING_SECONDS)
            if is_orderly:
                leaver.stop()
            else:
                leaver.kill()
            mark = sent() // PARTITIONS + 1
            stayers[0].wait_until("its partitions have moved", lambda: min(group.committed()) > mark)
            stayers += join(folders[_MEMBERS:])
            time.sleep(_SETTLING_SECONDS)
        stayers[0].wait_until("all is committed", lambda: sum(group.committed()) == sent())
        for member in stayers:
            member.stop()
        collector.ask(["run", *group.target(folders[0])], folders[0])
        files = [parquet.ParquetFile(file) for folder in folders for file in parquet_files(folder)]
        copies = Counter(n for file in files for n in file.read([NUMBER.name]).column(0).to_pylist())
        return sent(), copies


def _wait_for_partitions(member: Service) -> None:
    member.wait_until("it has a partition", lambda: "reading logs" in member.log())


@contextmanager
def _loading(broker: Broker, workload: Workload) -> Iterator[Callable[[], int]]:
    """Sends numbered events, and gives a way to ask how many so far."""
    lines, is_over, sent = cycle(islice(read_lines(workload.path), _SAMPLE_LINES)), Event(), 0
    each_tick = max(int(min(workload.rows / _LOAD_SECONDS, _TOP_RATE) * _TICK_SECONDS), PARTITIONS)

    def send() -> None:
        nonlocal sent
        while not is_over.wait(_TICK_SECONDS):
            numbered = enumerate(islice(lines, each_tick), sent)
            name = NUMBER.name.encode()
            broker.send("logs", (b'{"%b":%d,%b' % (name, n, line.strip()[1:]) for n, line in numbered), sent)
            sent += each_tick

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield lambda: sent
        finally:
            is_over.set()
        sender.result()


def _drain(collector: Collector, workload: Workload, runs: int) -> Iterator[tuple[float, int]]:
    """The CPU seconds and the peak RSS of each run."""
    with Broker() as broker:
        topics = [f"logs-{number}" for number in range(workload.size // TOPIC_BYTES + 1)]
        lines = read_lines(workload.path)
        for topic in topics:
            broker.send(topic, map(bytes.strip, islice(lines, workload.rows // len(topics) + 1)))
        for _ in range(runs):
            yield _drain_once(collector, workload, _Group(broker, topics, workload.schema, uuid4().hex))


def _drain_once(collector: Collector, workload: Workload, group: _Group) -> tuple[float, int]:
    with scratch_folder() as folder, collector.measure(group.arguments(folder), folder) as process:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while sum(group.committed()) < workload.rows and time.monotonic() < deadline:
            process.require_running()
            time.sleep(_TICK_SECONDS)
        process.interrupt()
        usage = process.wait()
        if (rows := count_rows(parquet_files(folder))) != workload.rows:
            raise LoadTestError(f"{rows:,} rows were stored for {workload.rows:,} messages")
        return usage.cpu_seconds, usage.peak_rss
