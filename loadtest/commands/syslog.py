"""The collector's cost for syslog over TCP and TLS, and its memory with many idle connections."""

import json
import resource
import socket
import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from loadtest import LoadTestError, sender
from loadtest.collector import Collector
from loadtest.layouts import Layout
from loadtest.output import count_rows, output_folder
from loadtest.process import Command, Usage, output_of, scratch_folder
from loadtest.report import Report, Score, markdown, progress
from loadtest.schema import schema_text
from loadtest.units import MB, megabytes
from loadtest.workload import Workload, read_lines

_EVENT_BYTES = 250
_RUNS = 3
_PASSES = 3
_LEAST_RATE = 1_000_000
_MOST_RSS = 100 * MB
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class _Way:
    name: str
    parser: str = "auto"
    is_counted: bool = False
    has_tls: bool = False

    def flags(self, port: int, workload: Workload, folder: Path) -> Command:
        properties: dict[str, object] = {"listen": f"{sender.HOST}:{port}", "protocol": "tcp"}
        if self.has_tls:
            properties["tls"] = _make_certificate(folder)
        source = {"name": "in", "type": "syslog", "parser": self.parser, "properties": properties}
        target: Command = ["--out", output_folder(folder), "--schema", schema_text(workload.schema)]
        return ["--set", f"sources={json.dumps([source])}", *target]

    def client(self, folder: Path) -> ssl.SSLContext | None:
        return ssl.create_default_context(cafile=folder / "cert.pem") if self.has_tls else None

    def frame(self, event: bytes) -> bytes:
        return b"%d %b" % (len(event), event) if self.is_counted else event + b"\n"


_TCP, _TLS = _Way("TCP"), _Way("TLS, octet-counted", is_counted=True, has_tls=True)
_WAYS = (_TCP, _Way("TCP, `parser: syslog`", "syslog"), _Way("TCP, octet-counted", is_counted=True), _TLS)


def run(collector: Collector, workloads: Sequence[Workload], connections: int) -> Report:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows, scores = [], []
    for workload in workloads:
        events = _events(workload)
        for way in _WAYS:
            text, count = b"".join(map(way.frame, events)), len(events) * _PASSES * sender.CONNECTIONS
            usages = [_flood(collector, way, workload, text, count) for _ in range(_RUNS)]
            best = min(usages, key=lambda usage: usage.cpu_seconds)
            rate = count / best.cpu_seconds
            progress(f"{way.name}: {rate:,.0f} events per CPU-second")
            rows.append(
                {
                    "Syslog over": way.name,
                    "Events per CPU-second": f"{rate:,.0f}",
                    "Peak RSS": megabytes(best.peak_rss),
                }
            )
            if not way.has_tls:
                scores.append(Score.at_least(f"syslog over {way.name}", rate, _LEAST_RATE, "{:,.0f}"))
        for way in (_TCP, _TLS):
            rss = _idle_rss(collector, way, workload, way.frame(events[0]), connections)
            path = f"{connections:,} idle connections over {way.name}, RSS"
            scores.append(Score.under(path, rss / MB, _MOST_RSS / MB, "{:.0f} MB"))
    method = (
        f"Best of {_RUNS} runs by the collector's CPU time, from its start to its exit, with the journal on "
        f"and Parquet written. {sender.CONNECTIONS} connections from the same machine each send the input "
        f"{_PASSES} times, as RFC 5424 events of {_EVENT_BYTES} bytes. An idle connection has sent one "
        "event, and RSS is that of the whole process. Every run's rows were counted."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _events(workload: Workload) -> list[bytes]:
    """Each line is made up to its length with the messages of others, which vary as its own does."""
    if workload.layout is not Layout.SYSLOG:
        raise LoadTestError(f"{workload.name} is not syslog")
    lines = [line.rstrip() for line in read_lines(workload.path)]
    messages = [line.split(b" ", 7)[-1] for line in lines]
    strides = range(997, 8 * 997, 997)
    return [
        b" ".join([line, *(messages[(at - stride) % len(lines)] for stride in strides)])[:_EVENT_BYTES]
        for at, line in enumerate(lines)
    ]


def _flood(collector: Collector, way: _Way, workload: Workload, text: bytes, count: int) -> Usage:
    def send(port: int, client: ssl.SSLContext | None) -> None:
        with _connect(port, client) as connection:
            for _ in range(_PASSES):
                connection.sendall(text)
            # The collector closes its half once it has read everything.
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1024)

    with scratch_folder() as folder, sender.reserved_port() as port:
        with collector.measure(way.flags(port, workload, folder), folder) as process:
            sender.wait_until_listening(port, process.require_running)
            with ThreadPoolExecutor(sender.CONNECTIONS) as pool:
                for sending in [
                    pool.submit(send, port, way.client(folder)) for _ in range(sender.CONNECTIONS)
                ]:
                    sending.result()
            process.interrupt()
            usage = process.wait()
        if (rows := _rows(folder)) != count:
            raise LoadTestError(f"{way.name}: {rows:,} rows were written for {count:,} events")
        return usage


def _idle_rss(collector: Collector, way: _Way, workload: Workload, frame: bytes, connections: int) -> int:
    with scratch_folder() as folder, sender.reserved_port() as port, ExitStack() as stack:
        flags: Command = ["run", *way.flags(port, workload, folder), "--max-idle-time", "500ms"]
        service, client = stack.enter_context(collector.serve(flags, folder)), way.client(folder)
        sender.wait_until_listening(port, service.require_running)
        for _ in range(connections):
            stack.enter_context(_connect(port, client)).sendall(frame)
        service.wait_until("every connection's event is written", lambda: _rows(folder) == connections)
        return service.rss()


def _connect(port: int, client: ssl.SSLContext | None) -> socket.socket:
    connection = socket.create_connection((sender.HOST, port), _PATIENCE_SECONDS)
    return client.wrap_socket(connection, server_hostname=sender.HOST) if client else connection


def _make_certificate(folder: Path) -> dict[str, str]:
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    new = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=logs",
    ]
    output_of(["openssl", *new, "-addext", f"subjectAltName=IP:{sender.HOST}", "-out", cert, "-keyout", key])
    return {"cert": cert, "key": key}


def _rows(folder: Path) -> int:
    return count_rows(output_folder(folder).rglob("*.parquet"))
