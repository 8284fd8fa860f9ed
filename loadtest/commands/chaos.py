"""Kills the collector again and again while its cluster is flaky, then accounts for every event."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from random import Random

from loadtest.bad_days import ENDLESS_BACKLOG, BadDay, BadDays, rotate, set_faults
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

# Above the longest bad day: a post in doubt that is ingested later than this is a repeat that the docs allow.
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
_STILL_QUEUED = 1
# In the backlog no post is in doubt, so it can outlast this many times over.
_IMPATIENT_RESEND_AFTER = "50ms"
_LIFE_IN_BACKLOG_SECONDS = 0.4


def run(collector: Collector, workloads: Sequence[Workload], kills: int) -> str:
    rows, bounds, faults, days = [], Bounds(), Counter[Fault](), Counter[BadDay]()
    torments = {"HTTP": _Chaos.over_http, "file": _Chaos.over_files, "backlog": _Chaos.in_a_backlog}
    for workload in workloads:
        for source, torment in torments.items():
            chaos = _Chaos(collector, workload, faults, days)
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
        f"{', '.join(f'{faults[fault]:,} {fault}' for fault in Fault)}. It had "
        f"{', '.join(f'{days[day]:,} {day}' for day in BadDay)}. In `backlog` the cluster takes a file's "
        f"blobs and gives no verdict until the last kill, with `--resend-after {_IMPATIENT_RESEND_AFTER}` "
        "and a new status table for each start."
    )
    return bounds.judge(markdown(rows, method, [collector.version()]))


class _Chaos:
    def __init__(
        self, collector: Collector, workload: Workload, faults: Counter[Fault], days: Counter[BadDay]
    ) -> None:
        self._collector = collector
        self._workload = workload
        self._faults = faults
        self._days = days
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
        with scratch_folder() as folder:
            path, ledger = self._numbered_file(folder)
            reading_seconds = self._collector.convert(self._workload, folder).wall_seconds
            while self.kills < kills:
                with self._audited(ledger, [path]) as deployment:
                    for _ in range(min(_KILLS_PER_FILE, kills - self.kills)):
                        with deployment.start([path, *self._tuning()]) as service:
                            # Short lives, so that most of them end in the middle of the file.
                            time.sleep(self._rng.uniform(0, reading_seconds / 2))
                            if not service.kill():
                                # A failing update policy holds its table.
                                service.wait((*_FINISHED, _STILL_QUEUED))
                                break
                        self._count_kill("file")

    def in_a_backlog(self, kills: int) -> None:
        with (
            scratch_folder() as folder,
            fresh_deployment(self._collector) as deployment,
            deployment.cluster.serving(),
        ):
            path, ledger = self._numbered_file(folder)
            deployment.configure(self._properties(_IMPATIENT_RESEND_AFTER))
            set_faults(deployment.cluster.port, ENDLESS_BACKLOG)
            with deployment.start([path, "--max-size", "2MB", "--verdict-wait", "1s"]) as service:
                service.wait((_STILL_QUEUED,))
            while self.kills < kills:
                rotate(deployment.cluster.port)
                with deployment.start([path]) as service:
                    time.sleep(self._rng.uniform(0, _LIFE_IN_BACKLOG_SECONDS))
                    service.require_running()
                self._count_kill("backlog")
            set_faults(deployment.cluster.port, {})
            with deployment.start([path]) as service:
                service.wait(_FINISHED)
            self.findings += ledger.audit(stored_numbers(deployment))

    def _numbered_file(self, folder: Path) -> tuple[Path, Ledger]:
        path, ledger = folder / "numbered.ndjson", Ledger()
        ledger.record(ledger.issue(self._workload.rows), Answer.ACKNOWLEDGED)
        with path.open("wb") as file:
            file.writelines(numbered_line(*pair) for pair in enumerate(read_lines(self._workload.path)))
        return path, ledger

    def _properties(self, resend_after: str) -> dict[str, object]:
        schema = schema_text((NUMBER, *self._workload.schema))
        tables = [{"table": table, "schema": schema} for table in TABLES]
        return {"tables": tables, "create_tables": True, "resend_after": resend_after}

    @contextmanager
    def _audited(self, ledger: Ledger, inputs: Command) -> Iterator[Deployment]:
        """A deployment with a flaky cluster. At the end the faults stop, and a last run delivers the rest."""
        with (
            fresh_deployment(self._collector) as deployment,
            deployment.cluster.serving(),
            reserved_port() as port,
            FlakyProxy(port, deployment.cluster.port, self._rng, self._faults) as proxy,
            BadDays(deployment.cluster.port, self._rng, self._days) as days,
        ):
            deployment.configure(self._properties(_RESEND_AFTER), port)
            yield deployment
            days.calm()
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
