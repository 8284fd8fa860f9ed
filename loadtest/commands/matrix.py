"""Every measure of speed, one after another, with a table of the targets and a chart."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loadtest import LoadTestError, chart
from loadtest.report import Report, Score, progress, score_table


@dataclass(frozen=True)
class Part:
    """A command, with a size and a count that are quicker than its own defaults."""

    heading: str
    size: str | None = None
    count: int | None = None


PARTS = {
    "compare": Part("From a file to Parquet", count=3),
    "auto": Part("The cost of `auto`", count=3),
    "cri": Part("Container logs", count=3),
    "pipeline": Part("The cost of a pipeline", count=3),
    "volume": Part("The cost of cutting volume", count=3),
    "floor": Part("The distance to the floor", count=2),
    "http": Part("Files, standard input and HTTP", "200MB", 2),
    "syslog": Part("Syslog", "10MB"),
    "protocols": Part("Splunk HEC, `_bulk` and OTLP", "10MB", 2),
    "kafka": Part("Kafka", "50MB", 2),
    "ingest": Part("The bulk loader", "500MB", 1000),
    "formats": Part("Formats", "50MB", 2),
    "delivery": Part("To a cluster", "200MB", 2),
    "routing": Part("One table and 200"),
    "sizes": Part("Sizes"),
    "scaling": Part("Two cores against one", count=3),
    "idle": Part("The idle collector"),
    "latency": Part("Streaming latency"),
}


def default_parts() -> list[str]:
    return [name for name in PARTS if name != "scaling" or len(os.sched_getaffinity(0)) > 1]


def run(run_part: Callable[[str], Report], names: Sequence[str], chart_path: Path) -> None:
    """Prints each part as it ends. One that fails does not stop the rest."""
    scores: list[Score] = []
    failed = []
    for name in names:
        started = time.monotonic()
        try:
            report = run_part(name)
        except LoadTestError as error:
            progress(f"error: {name}: {error}")
            failed.append(name)
            continue
        print(f"## {PARTS[name].heading}\n\n`loadtest/run {name}`\n\n{report.markdown}\n", flush=True)
        scores += report.scores
        if report.speeds:
            chart_path.write_text(chart.svg(report.speeds))
            progress(f"wrote {chart_path}")
        progress(f"{name} took {time.monotonic() - started:.0f} s")
    if scores:
        print(f"## Targets\n\n{score_table(scores)}")
    if failed:
        raise LoadTestError(f"these parts failed: {', '.join(failed)}")
