"""A script that times one statement in the engine that its argument names.

Reads `{"warm_up": …, "timed": …}` and prints what the timed statement used. Starting Python, loading
the engine and its lazy set-up are not charged, in time or in memory.
"""

import io
import json
import os
import re
import sys
import time
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path


def _connect_clickhouse() -> Callable[[str], object]:
    from chdb.session import Session

    return Session().query  # type: ignore[no-untyped-call]


def _connect_duckdb() -> Callable[[str], object]:
    import duckdb

    connection = duckdb.connect(config={"threads": 1, "preserve_insertion_order": False})
    return connection.execute("SET TimeZone = 'UTC'").execute


def _connect_polars() -> Callable[[str], object]:
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars

    def execute(statement: str) -> object:
        engine, plan = statement.split()
        frame = polars.LazyFrame.deserialize(io.BytesIO(b64decode(plan)))
        return frame.collect(engine="streaming" if engine == "streaming" else "in-memory")

    return execute


_ENGINES = {"ClickHouse": _connect_clickhouse, "DuckDB": _connect_duckdb, "Polars": _connect_polars}


def _status_bytes(field: str) -> int:
    [kib] = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) * 1024


def main() -> None:
    job = json.load(sys.stdin)
    execute = _ENGINES[sys.argv[1]]()
    execute(job["warm_up"])

    idle_rss = _status_bytes("VmRSS")
    cpu_started, wall_started = time.process_time(), time.perf_counter()
    execute(job["timed"])
    usage = {
        "cpu_seconds": time.process_time() - cpu_started,
        "wall_seconds": time.perf_counter() - wall_started,
        "peak_rss": _status_bytes("VmHWM") - idle_rss,
    }
    json.dump(usage, sys.stdout)


if __name__ == "__main__":
    main()
