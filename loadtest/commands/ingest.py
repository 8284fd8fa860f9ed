"""`adxflow ingest` beside Microsoft's Python SDK, and its memory on many blobs."""

import json
import struct
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from http.client import HTTPConnection
from importlib.metadata import version
from itertools import cycle, islice, repeat
from pathlib import Path

from loadtest import REPOSITORY, LoadTestError
from loadtest.bounds import TELLING_SIZE, Bounds
from loadtest.collector import Collector
from loadtest.process import MeasuredProcess, Usage, scratch_folder
from loadtest.report import Row, markdown, progress
from loadtest.service import Service
from loadtest.units import MB, megabytes
from loadtest.workload import Workload, read_lines

# The large file is the workload this many times over, which is further apart than gzip can see.
COPIES = 40
_SMALL_FILE_LINES = 100
_BLOBS_PER_FILE = 20
_LEAST_SPEEDUP = 3
_PEAK_RSS = 200 * MB
_FLAT_MEMORY_SLACK = 20 * MB
_PYTHON_ENVIRONMENT = {"PYTHONPATH": str(REPOSITORY)}


def run(collector: Collector, workloads: Sequence[Workload], files: int) -> str:
    rows, bounds = [], Bounds()
    command = [sys.executable, "-m", "loadtest.sink"]
    with scratch_folder() as folder, Service(command, _PYTHON_ENVIRONMENT, folder / "sink.txt") as sink:
        sink.wait_until("the sink listens", lambda: sink.log().endswith("\n"))
        host = f"127.0.0.1:{int(sink.log())}"
        for workload in workloads:
            lines = cycle(read_lines(workload.path))
            cases: dict[str, Iterable[Iterable[bytes]]] = {
                "one file": [repeat(workload.path.read_bytes(), COPIES)],
                f"{files:,} files": (islice(lines, _SMALL_FILE_LINES) for _ in range(files)),
            }
            is_telling = workload.size * COPIES >= TELLING_SIZE
            for case, contents in cases.items():
                size, ours, theirs = _race(collector, host, contents)
                name = f"{workload.name}, {case}, {megabytes(size)}"
                rows.append(_row(name, ours, theirs))
                is_fast = theirs.wall_seconds >= _LEAST_SPEEDUP * ours.wall_seconds
                bounds.require(is_fast or not is_telling, f"{name}: not {_LEAST_SPEEDUP} times as fast")
                bounds.require(
                    ours.peak_rss < _PEAK_RSS, f"{name}: peak RSS is not under {_PEAK_RSS // MB} MB"
                )
        most = files * _BLOBS_PER_FILE
        usages = {count: _queue_blobs(collector, host, count) for count in (most // 10, most)}
    rows += [_row(f"{count:,} blobs by reference", usage, None) for count, usage in usages.items()]
    growth = usages[most].peak_rss - usages[most // 10].peak_rss
    bounds.require(growth < _FLAT_MEMORY_SLACK, "memory grows with the number of blobs")
    method = (
        "One run each, until the last message is queued, to a sink on the same machine that discards the "
        "data. Each upload's gzip checksum and length are checked. The SDK has four threads and gzips at "
        "level 9, and its imports are not timed. adxflow gzips at level 2, and also adds a status row and "
        "syncs its record for each file."
    )
    versions = [collector.version(), f"azure-kusto-ingest {version('azure-kusto-ingest')}"]
    return bounds.judge(markdown(rows, method, versions))


def _race(collector: Collector, host: str, contents: Iterable[Iterable[bytes]]) -> tuple[int, Usage, Usage]:
    with scratch_folder() as folder:
        source = folder / "in"
        source.mkdir()
        trailers = [_write(source / f"{index}.csv", parts) for index, parts in enumerate(contents)]
        progress(f"queuing with adxflow, then with the SDK (files: {len(trailers):,})")
        ours = collector.ingest(f"http://{host}", str(source), folder)
        _require_queued(host, trailers)
        command = [
            sys.executable,
            "-m",
            "loadtest.peers.kusto_sdk",
            f"http://{host}",
            str(source),
            str(folder / "seconds"),
        ]
        with MeasuredProcess(command, _PYTHON_ENVIRONMENT, folder) as process:
            theirs = replace(process.wait(), wall_seconds=float((folder / "seconds").read_text()))
        _require_queued(host, trailers)
        return sum(path.stat().st_size for path in source.iterdir()), ours, theirs


def _queue_blobs(collector: Collector, host: str, count: int) -> Usage:
    progress(f"queuing {count:,} blobs")
    container = f"/account/blobs-{count}"
    with scratch_folder() as folder:
        usage = collector.ingest(f"http://{host}", f"http://{host}{container}?sig=1", folder)
    _require_queued(host, [f"{container}/logs/{index:07}.csv.gz" for index in range(count)])
    return usage


def _write(path: Path, parts: Iterable[bytes]) -> str:
    """Returns the trailer that its gzip must have."""
    crc = size = 0
    with path.open("wb") as file:
        for part in parts:
            crc, size = zlib.crc32(part, crc), size + file.write(part)
    return struct.pack("<II", crc, size % 2**32).hex()


def _require_queued(host: str, expected: list[str]) -> None:
    connection = HTTPConnection(host)
    connection.request("GET", "/queued")
    if sorted(json.load(connection.getresponse())) != sorted(expected):
        raise LoadTestError("what was queued is not each input, whole and once")


def _row(name: str, ours: Usage, theirs: Usage | None) -> Row:
    return {
        "Input": name,
        "adxflow": f"{ours.wall_seconds:.1f} s",
        "Python SDK": f"{theirs.wall_seconds:.1f} s" if theirs else "",
        "Times as fast": f"{theirs.wall_seconds / ours.wall_seconds:.1f}" if theirs else "",
        "Peak RSS": megabytes(ours.peak_rss),
        "The SDK's": megabytes(theirs.peak_rss) if theirs else "",
    }
