"""Kills the collector again and again while its cluster is flaky, then accounts for every event."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from random import Random

from loadtest.bounds import Bounds
from loadtest.collector import Collector
from loadtest.deployment import Deployment, fresh_deployment
from loadtest.flaky import Fault, FlakyProxy
from loadtest.numbered import (
    FAILURES,
    NUMBER,
    TABLES,
    Answer,
    Finding,
    Ledger,
    numbered_line,
    stored_numbers,
)
from loadtest.numbered_senders import SENDERS, sending
from loadtest.process import Command, scratch_folder
from loadtest.report import markdown, progress
from loadtest.schema import schema_text
from loadtest.sender import reserved_port, wait_until_listening
from loadtest.workload import Workload, read_lines

# Far above the proxy's longest delay: a post that arrives later than this is a repeat that the docs allow.
_RESEND_AFTER = "5s"
# Each start draws one, so that kills meet both frequent seals and a long journal.
_SEALING: Sequence[Command] = (
    ["--max-open-time", "100ms"],
    ["--max-open-time", "500ms"],
    ["--max-size", "2MB"],
    [],
)
_SMALL_SEGMENTS = ["--set", "queue.segment_size=2MB"]
_START_UP_SHARE = 0.2
_LONGEST_LIFE_SECONDS = 1.2
_KILLS_PER_FILE = 10
_SAMPLE_LINES = 20_000
# Status 3 says that dead letters were made.
_FINISHED = (0, 3)


def run(collector: Collector, workloads: Sequence[Workload], kills: int) -> str:
    rows, bounds, faults = [], Bounds(), Counter[Fault]()
    for workload in workloads:
        for source, torment in {"HTTP": _Chaos.over_http, "file": _Chaos.over_files}.items():
            chaos = _Chaos(collector, workload, faults)
            torment(chaos, kills)
            case = f"{workload.name}, {source}"
            cells = {finding.value: f"{chaos.findings[finding]:,}" for finding in Finding}
            rows.append({"Input": case, "Kills": f"{chaos.kills}", **cells})
            for finding in FAILURES:
                bounds.require(not chaos.findings[finding], f"{case}: {cells[finding]} {finding.lower()}")
    method = (
        f"`kill -9` at random moments, {_START_UP_SHARE:.0%} of them aimed at start-up, while {SENDERS} "
        f"senders post to {len(TABLES)} tables and resend nothing. A file feeds the same tables, and is run "
        f"to its end after every {_KILLS_PER_FILE} kills; all its lines count as acknowledged. The cluster "
        f"is a separate `adxflow local`, with `--resend-after {_RESEND_AFTER}`, behind a proxy that made "
        f"{', '.join(f'{faults[fault]:,} {fault}' for fault in Fault)}."
    )
    return bounds.judge(markdown(rows, method, [collector.version()]))


class _Chaos:
    def __init__(self, collector: Collector, workload: Workload, faults: Counter[Fault]) -> None:
        self._collector = collector
        self._workload = workload
        self._faults = faults
        self._rng = Random(random.random())
        self.kills = 0
        self.findings = Counter[Finding]()

    def over_http(self, kills: int) -> None:
        lines, ledger = list(islice(read_lines(self._workload.path), _SAMPLE_LINES)), Ledger()
        start_up_seconds = 0.0
        with self._audited(ledger, []) as deployment, sending(lines, deployment.port, ledger, self._rng):
            while self.kills < kills:
                with deployment.start_listener(self._tuning()) as service:
                    if self._rng.random() < _START_UP_SHARE and start_up_seconds:
                        time.sleep(self._rng.uniform(0, start_up_seconds))
                    else:
                        started = time.monotonic()
                        wait_until_listening(deployment.port, service.require_running)
                        start_up_seconds = time.monotonic() - started
                        time.sleep(self._rng.uniform(0, _LONGEST_LIFE_SECONDS))
                    service.require_running()
                self._count_kill("HTTP")

    def over_files(self, kills: int) -> None:
        ledger = Ledger()
        ledger.record(ledger.issue(self._workload.rows), Answer.ACKNOWLEDGED)
        with scratch_folder() as folder:
            path = folder / "numbered.ndjson"
            with path.open("wb") as file:
                file.writelines(numbered_line(*pair) for pair in enumerate(read_lines(self._workload.path)))
            reading_seconds = self._collector.convert(self._workload, folder).wall_seconds
            while self.kills < kills:
                with self._audited(ledger, [path]) as deployment:
                    for _ in range(min(_KILLS_PER_FILE, kills - self.kills)):
                        with deployment.start([path, *self._tuning()]) as service:
                            # Short lives, so that most of them end in the middle of the file.
                            time.sleep(self._rng.uniform(0, reading_seconds / 2))
                            if not service.kill():
                                service.wait(_FINISHED)
                                break
                        self._count_kill("file")

    @contextmanager
    def _audited(self, ledger: Ledger, inputs: Command) -> Iterator[Deployment]:
        """A deployment with a flaky cluster. At the end the faults stop, and a last run delivers the rest."""
        schema = schema_text((NUMBER, *self._workload.schema))
        tables = [{"table": table, "schema": schema} for table in TABLES]
        with (
            fresh_deployment(self._collector) as deployment,
            deployment.cluster.serving(),
            reserved_port() as port,
            FlakyProxy(port, deployment.cluster.port, self._rng, self._faults) as proxy,
        ):
            deployment.configure(
                {"tables": tables, "create_tables": True, "resend_after": _RESEND_AFTER}, port
            )
            yield deployment
            proxy.calm()
            with deployment.start(inputs) as service:
                service.wait(_FINISHED)
            self.findings += ledger.audit(stored_numbers(deployment))

    def _tuning(self) -> Command:
        return [*self._rng.choice(_SEALING), *_SMALL_SEGMENTS]

    def _count_kill(self, source: str) -> None:
        self.kills += 1
        if self.kills % _KILLS_PER_FILE == 0:
            progress(f"{self._workload.name}, {source}: {self.kills} kills")
