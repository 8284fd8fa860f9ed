"""The time from an event's arrival to the streaming request that carries it."""

import gzip
import random
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle

from loadtest import LoadTestError, sender
from loadtest.collector import Collector
from loadtest.deployment import fresh_deployment
from loadtest.flaky import FlakyProxy
from loadtest.numbered import NUMBER, numbers_in, with_number
from loadtest.report import Report, Score, markdown
from loadtest.workload import Workload, read_lines

_FLUSH_MS = 100
_LONGEST_P99_MS = 150
_EVENTS_PER_SECOND = 200
_TABLE = "events"


def run(collector: Collector, workloads: Sequence[Workload], seconds: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        delays = sorted(_delays_ms(collector, workload, seconds * _EVENTS_PER_SECOND))
        p99 = delays[len(delays) * 99 // 100]
        rows.append(
            {
                "Input": f"{workload.name}, {len(delays):,} events",
                "Median": f"{delays[len(delays) // 2]:.0f} ms",
                "p99": f"{p99:.0f} ms",
                "Slowest": f"{delays[-1]:.0f} ms",
            }
        )
        path = f"{workload.name}, streaming with a {_FLUSH_MS} ms flush, p99"
        scores.append(Score.under(path, p99, _LONGEST_P99_MS, "{:.0f} ms"))
    method = (
        f"`mode: streaming` with `max_open_time: {_FLUSH_MS}ms`. About {_EVENTS_PER_SECOND} events a second "
        "are posted one by one, at random moments. Each is timed from before it is posted until a relay in "
        "front of a separate `adxflow local` has read the whole request that carries it."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _delays_ms(collector: Collector, workload: Workload, count: int) -> list[float]:
    requests: list[tuple[float, bytes]] = []

    def note(target: str, body: bytes) -> None:
        if target.startswith("/v1/rest/ingest/"):
            requests.append((time.monotonic(), body))

    with fresh_deployment(collector) as deployment, sender.reserved_port() as relay_port:
        deployment.cluster.create_table(_TABLE, (NUMBER, *workload.schema))
        deployment.configure(
            {"table": _TABLE, "mode": "streaming", "max_open_time": f"{_FLUSH_MS}ms"}, relay_port
        )
        relay = FlakyProxy(relay_port, deployment.cluster.port, random.Random(), Counter(), note)
        relay.calm()
        with deployment.cluster.serving(), relay, deployment.listening() as service:
            posted = _post_events(workload, count, deployment.port)
            service.wait_until("all is delivered", deployment.has_delivered_all)
            service.stop()
        deployment.cluster.require_rows(_TABLE, count)
    sent = {
        number: moment for moment, body in requests for number in numbers_in([gzip.decompress(body).decode()])
    }
    if len(sent) != count:
        raise LoadTestError(f"{len(sent):,} of {count:,} events were streamed")
    return [1000 * (sent[number] - moment) for number, moment in enumerate(posted)]


def _post_events(workload: Workload, count: int, port: int) -> list[float]:
    """Returns when each was posted."""
    posted, due = [], time.monotonic()
    with closing(HTTPConnection(sender.HOST, port)) as connection:
        for number, line in zip(range(count), cycle(read_lines(workload.path))):
            due += random.expovariate(_EVENTS_PER_SECOND)
            time.sleep(max(0, due - time.monotonic()))
            posted.append(time.monotonic())
            sender.post(connection, with_number(number, line))
    return posted
