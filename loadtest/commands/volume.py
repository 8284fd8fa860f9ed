"""What `suppress` and `aggregate` cost with many keys."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loadtest import LoadTestError
from loadtest.collector import Collector, Function
from loadtest.matching import bind_columns
from loadtest.output import connect, parquet_files
from loadtest.process import scratch_folder
from loadtest.report import Report, Score, markdown
from loadtest.schema import Schema, parse_schema
from loadtest.units import MB
from loadtest.workload import Workload, read_lines

_KEYS = 100_000
_MOST_COST = 0.4
_ADDED = parse_schema("flow:string,octets:long")


@dataclass(frozen=True)
class _Job:
    functions: Sequence[Function]
    schema: Schema
    # SQL for the number of events, the sum of their `octets`, and the number of keys.
    totals: str


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        jobs = _jobs(workload.schema + _ADDED)
        with scratch_folder() as inputs:
            keyed = replace(workload, path=inputs / "keyed.ndjson")
            totals = _write_keyed(workload, keyed.path)
            rounds = [
                [_cpu_seconds(collector, keyed, job, totals) for job in jobs.values()] for _ in range(runs)
            ]
            megabytes = keyed.size / MB
        best = dict(zip(jobs, map(min, zip(*rounds, strict=True)), strict=True))
        bare = best.pop("none")
        for name, seconds in best.items():
            cost = seconds / bare - 1
            rows.append(
                {
                    "Input": workload.title,
                    "Function": f"`{name}`",
                    "Without": f"{megabytes / bare:,.0f}",
                    "With": f"{megabytes / seconds:,.0f}",
                    "Added CPU time": f"{cost:.0%}",
                }
            )
            scores.append(Score.under(f"{workload.name}, the cost of `{name}`", cost, _MOST_COST, "{:.0%}"))
    method = (
        f"MB per CPU-second, at the best of {runs} interleaved runs from a file to Parquet. Each event has "
        f"one of {_KEYS:,} keys, drawn at random. `suppress` marks the repeats and drops none, so it saves "
        "no work. `aggregate` gives a count and a sum for each key."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _jobs(schema: Schema) -> dict[str, _Job]:
    suppress = {"key": "flow", "period": "1h", "drop": False}
    values = {"events": "count()", "octets": "sum(octets)"}
    aggregate = {"window": "24h", "group_by": ["flow"], "values": values}
    return {
        "none": _Job([], schema, "count(*), sum(octets), count(DISTINCT flow)"),
        "suppress": _Job(
            [{"suppress": suppress}],
            schema + parse_schema("suppress:long"),
            "count(*), sum(octets), count(*) - sum(suppress)",
        ),
        "aggregate": _Job(
            [{"aggregate": aggregate}],
            _ADDED + parse_schema("events:long"),
            "sum(events), sum(octets), count(DISTINCT flow)",
        ),
    }


def _write_keyed(workload: Workload, path: Path) -> tuple[int, int, int]:
    """Gives the totals that each job must find."""
    rng = random.Random(1)
    keys = [rng.randrange(_KEYS) for _ in range(workload.rows)]
    sizes = [rng.randrange(1500) for _ in keys]
    with path.open("wb") as file:
        for key, size, line in zip(keys, sizes, read_lines(workload.path), strict=True):
            file.write(b'{"flow":"flow-%d","octets":%d,%b' % (key, size, line.lstrip()[1:]))
    return len(keys), sum(sizes), len(set(keys))


def _cpu_seconds(collector: Collector, keyed: Workload, job: _Job, totals: tuple[int, int, int]) -> float:
    with scratch_folder() as folder, connect() as connection:
        shaped = replace(keyed, bindings=bind_columns(job.schema, []))
        usage = collector.convert(shaped, folder, functions=job.functions)
        files = [str(file) for file in parquet_files(folder)]
        found = connection.execute(f"SELECT {job.totals} FROM read_parquet(?)", [files]).fetchone()
        if found != totals:
            raise LoadTestError(f"{job.functions} gave the totals {found}, and not {totals}")
    return usage.cpu_seconds
