"""The collector's cost for each protocol, with large requests and with one event a request."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path

import grpc

from loadtest import LoadTestError, sender
from loadtest.collector import Collector
from loadtest.output import count_rows, output_folder
from loadtest.process import Usage, output_of, scratch_folder
from loadtest.report import Report, Row, Score, markdown, progress
from loadtest.schema import schema_text
from loadtest.units import MB
from loadtest.wire import GRPC, PROTOCOLS, Protocol
from loadtest.workload import Workload, read_lines

_EVENTS_PER_REQUEST = 1000
# Encoding an input takes far longer than sending it.
_PASSES = 10
_SMALL_CONNECTIONS = 256
_SMALL_TARGET = 30_000


@dataclass(frozen=True)
class _Run:
    rows: int
    usage: Usage

    @property
    def rate(self) -> float:
        return self.rows / self.usage.cpu_seconds


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    if not shutil.which("wrk"):
        raise LoadTestError("wrk is needed: install the `wrk` package")
    measured = [each for workload in workloads for each in _measure(collector, workload, runs)]
    method = (
        f"Events per CPU-second is the best of {runs} interleaved runs, from the collector's start to its "
        f"exit, with the journal on and Parquet written. {sender.CONNECTIONS} senders on the same machine "
        f"send the input {_PASSES} times, {_EVENTS_PER_REQUEST:,} events a request, uncompressed. The "
        f"one-event requests are one run of wrk on the same machine, with {_SMALL_CONNECTIONS} connections. "
        "Every run's rows were counted."
    )
    table = markdown([row for row, _ in measured], method, [collector.version()])
    return Report(table, [score for _, scores in measured for score in scores])


def _measure(collector: Collector, workload: Workload, runs: int) -> Iterator[tuple[Row, list[Score]]]:
    lines = list(read_lines(workload.path))
    batches = [lines[at : at + _EVENTS_PER_REQUEST] for at in range(0, len(lines), _EVENTS_PER_REQUEST)]
    bodies = cache(lambda encode: [encode(batch) for batch in batches])
    results: dict[Protocol, list[_Run]] = {protocol: [] for protocol in PROTOCOLS}
    for _ in range(runs):
        for protocol in PROTOCOLS:
            send = partial(_send_large, protocol, bodies(protocol.encode) * _PASSES)
            result = _collect(collector, workload, protocol, send)
            _require_rows(protocol, result, workload.rows * _PASSES)
            progress(f"{protocol.name}: {result.rate:,.0f} events per CPU-second")
            results[protocol].append(result)
    for protocol in PROTOCOLS:
        rate = max(result.rate for result in results[protocol])
        scores = [Score.at_least(f"{protocol.name}: events per CPU-second", rate, protocol.target, "{:,.0f}")]
        if protocol != GRPC:
            path, small = (
                f"{protocol.name}: one-event requests a second",
                _small_requests(collector, workload, protocol),
            )
            scores.append(Score.at_least(path, small, _SMALL_TARGET, "{:,.0f}"))
        row = {
            "Protocol": protocol.name,
            "Event": f"{workload.name}, {workload.size / workload.rows:.0f} bytes",
            "As sent": f"{sum(map(len, bodies(protocol.encode))) / workload.rows:.0f} bytes",
            "Events per CPU-second": scores[0].reached,
            "One-event requests a second": "".join(score.reached for score in scores[1:]),
        }
        yield row, scores


def _collect(
    collector: Collector, workload: Workload, protocol: Protocol, send: Callable[[int], None]
) -> _Run:
    schema = protocol.schema.format(schema_text(workload.schema))
    with (
        scratch_folder() as folder,
        sender.reserved_port() as port,
        collector.receive(protocol.source_type, f"{sender.HOST}:{port}", schema, folder) as process,
    ):
        usage = sender.post_and_stop(process, lambda _, port: send(port), workload.path, port)
        return _Run(count_rows(output_folder(folder).rglob("*.parquet")), usage)


def _require_rows(protocol: Protocol, result: _Run, answered: int, unanswered: int = 0) -> None:
    if not answered <= result.rows <= answered + unanswered:
        raise LoadTestError(f"{protocol.name}: {result.rows:,} rows for {answered:,} acknowledged events")


def _send_large(protocol: Protocol, bodies: Sequence[bytes], port: int) -> None:
    send = _call_all if protocol == GRPC else _post_all
    shares = [bodies[index :: sender.CONNECTIONS] for index in range(sender.CONNECTIONS)]
    with ThreadPoolExecutor(sender.CONNECTIONS) as pool:
        list(pool.map(partial(send, protocol, port), shares))


def _post_all(protocol: Protocol, port: int, bodies: Sequence[bytes]) -> None:
    sender.post_all(bodies, port, protocol.path, protocol.content_type)


def _call_all(protocol: Protocol, port: int, bodies: Sequence[bytes]) -> None:
    with grpc.insecure_channel(f"{sender.HOST}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            for body in bodies:
                channel.unary_unary(protocol.path)(body)
        except grpc.RpcError as error:
            raise LoadTestError(f"a call to the collector failed: {error}") from error


def _small_requests(collector: Collector, workload: Workload, protocol: Protocol) -> float:
    body = protocol.encode(list(islice(read_lines(workload.path), 1)))
    seconds = 3 if workload.size >= 10 * MB else 1
    reports: list[str] = []
    with scratch_folder() as folder:
        script = _write_script(folder / "post.lua", protocol, body)
        options = ["-t1", f"-c{_SMALL_CONNECTIONS}", f"-d{seconds}", f"-s{script}"]

        def send(port: int) -> None:
            reports.append(output_of(["wrk", *options, f"http://{sender.HOST}:{port}{protocol.path}"]))

        result = _collect(collector, workload, protocol, send)
    [report] = reports
    figures = re.search(r"(\d+) requests in.*Requests/sec:\s*([\d.]+)", report, re.DOTALL)
    if not figures or "Non-2xx" in report:
        raise LoadTestError(f"{protocol.name}: not every request was taken:\n{report}")
    _require_rows(protocol, result, int(figures[1]), unanswered=_SMALL_CONNECTIONS)
    progress(f"{protocol.name}: {result.rate:,.0f} one-event requests per CPU-second")
    return float(figures[2])


def _write_script(path: Path, protocol: Protocol, body: bytes) -> Path:
    escaped = "".join(f"\\{byte:03}" for byte in body)
    header = f'wrk.headers["Content-Type"] = {json.dumps(protocol.content_type)}'
    path.write_text(f'wrk.method = "POST"\nwrk.body = "{escaped}"\n{header}\n')
    return path
