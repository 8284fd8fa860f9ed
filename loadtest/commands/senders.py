"""Throughput and memory while a few, or very many, senders post large batches at once."""

import gzip
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice, product
from threading import Barrier

from loadtest import LoadTestError, sender
from loadtest.bounds import MEMORY_BUDGET, Bounds
from loadtest.collector import Collector
from loadtest.output import count_rows, parquet_files
from loadtest.process import scratch_folder
from loadtest.report import markdown, progress
from loadtest.units import MB, byte_size, megabytes
from loadtest.workload import Workload

_LEAST_SHARE = 0.8
_MEMORY_ALLOWANCE = 100 * MB
_PATIENCE_SECONDS = 60
# With smaller batches, or fewer, fixed costs swamp the rate.
_TELLING_BATCH = 5 * MB
_TELLING_SENDERS = 256


@dataclass(frozen=True)
class _Result:
    senders: int
    encoding: str
    rate: float
    cores: float
    refusals: int
    peak_rss: int


def run(collector: Collector, workloads: Sequence[Workload], most_senders: int) -> str:
    rows, bounds = [], Bounds()
    counts = sorted({min(4, most_senders), min(64, most_senders), most_senders})
    for workload in workloads:
        results = [
            _measure(collector, workload, encoding, senders, most_senders)
            for encoding, senders in product(("identity", "gzip"), counts)
        ]
        for result in results:
            case = f"{workload.name}, {result.senders} senders, {result.encoding}"
            share = result.rate / max(each.rate for each in results)
            best_alike = max(each.rate for each in results if each.encoding == result.encoding)
            rows.append(
                {
                    "Batch": workload.title,
                    "Encoding": result.encoding,
                    "Senders": str(result.senders),
                    "MB/s": f"{result.rate / MB:,.0f}",
                    "Share of its encoding's best": f"{result.rate / best_alike:.0%}",
                    "Share of the best": f"{share:.0%}",
                    "Cores busy": f"{result.cores:.2f}",
                    "Refusals": str(result.refusals),
                    "Peak RSS": megabytes(result.peak_rss),
                }
            )
            if workload.size >= _TELLING_BATCH and most_senders >= _TELLING_SENDERS:
                bounds.require(share >= _LEAST_SHARE, f"{case}: under {_LEAST_SHARE:.0%} of the best rate")
            limit = byte_size(MEMORY_BUDGET) + _MEMORY_ALLOWANCE
            bounds.require(result.peak_rss < limit, f"{case}: peak RSS is not under {megabytes(limit)}")
    method = (
        f"`--memory {MEMORY_BUDGET}`, to `--out`. The senders start together and share {most_senders} "
        "batches, each on its own connection. The rate is of uncompressed input, in wall time to the "
        "last reply. A refused batch is sent again after `Retry-After`, and no answer fails the run."
    )
    return bounds.judge(markdown(rows, method, [collector.version()]))


def _measure(collector: Collector, workload: Workload, encoding: str, senders: int, batches: int) -> _Result:
    progress(f"{workload.name}: {senders} senders, {encoding}")
    text = workload.path.read_bytes()
    body = gzip.compress(text, 6) if encoding == "gzip" else text
    owners, start = list(islice(cycle(range(senders)), batches)), Barrier(senders + 1)
    with (
        scratch_folder() as folder,
        sender.reserved_port() as port,
        ThreadPoolExecutor(senders) as pool,
        collector.listen(
            f"{sender.HOST}:{port}", workload.schema, folder, ["--memory", MEMORY_BUDGET]
        ) as process,
    ):

        def send(own: int) -> int:
            start.wait()
            with closing(HTTPConnection(sender.HOST, port, timeout=_PATIENCE_SECONDS)) as connection:
                return sum(_post(connection, body, encoding, workload.rows) for _ in range(owners.count(own)))

        sender.wait_until_listening(port, process.require_running)
        sending = pool.map(send, range(senders))
        start.wait()
        started = time.perf_counter()
        refusals = sum(sending)
        seconds = time.perf_counter() - started
        process.interrupt()
        usage = process.wait()
        if (stored := count_rows(parquet_files(folder))) != batches * workload.rows:
            raise LoadTestError(f"{stored:,} rows were stored, and {batches * workload.rows:,} sent")
    cores = usage.cpu_seconds / usage.wall_seconds
    return _Result(senders, encoding, batches * len(text) / seconds, cores, refusals, usage.peak_rss)


def _post(connection: HTTPConnection, body: bytes, encoding: str, rows: int) -> int:
    """Returns how often it was refused. Like many senders, it writes everything before it reads."""
    refusals = 0
    while True:
        try:
            connection.request("POST", "/", body, {"Content-Encoding": encoding})
            response = connection.getresponse()
            reply = response.read().decode()
        except (OSError, HTTPException) as error:
            raise LoadTestError(f"a request got no answer: {error!r}") from error
        if response.status == HTTPStatus.OK and json.loads(reply)["accepted"] == rows:
            return refusals
        if response.status not in sender.REFUSALS:
            raise LoadTestError(f"the collector answered {response.status}: {reply}")
        refusals += 1
        time.sleep(float(response.headers["Retry-After"]))
