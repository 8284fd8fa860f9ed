"""Time and memory on inputs that are shaped to waste them, at one size and at ten times that."""

import codecs
import json
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from loadtest import LoadTestError
from loadtest.bounds import Bounds
from loadtest.collector import Collector
from loadtest.output import count_rows, output_folder, parquet_files
from loadtest.process import Command, MeasuredProcess, Usage, scratch_folder
from loadtest.report import Row, markdown, progress
from loadtest.schema import schema_text
from loadtest.shapes import SHAPES, Case, Shape
from loadtest.units import MB, megabytes
from loadtest.workload import Workload

_MEMORY = 32 * MB
_SPARE_MEMORY = 100 * MB
# What a release build takes for one record. A debug build's code takes more, whatever the input.
_START_MEMORY = 45 * MB
_LOOKUP_FACTOR = 3
_SCALE = 10
_MOST_GROWTH = 12
_CAP_SECONDS = 120
# Address space, of which the allocator reserves far more than it uses.
_CAP_BYTES = 6000 * MB
_LAUNCHER = ["prlimit", f"--as={_CAP_BYTES}"]
_HAS_DEAD_LETTERS = 3
# Long enough for a followed file to be looked at in between.
_APPEND_SECONDS = 0.3


@dataclass(frozen=True)
class _Outcome:
    usage: Usage
    rows: int
    letters: int


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> str:
    rows, bounds = [], Bounds()
    start = _measure(collector, Case('{"n":1}', 1)).usage.peak_rss
    allowed = _MEMORY + _SPARE_MEMORY + max(0, start - _START_MEMORY)
    for workload in workloads:
        ordinary: Shape = partial(_ordinary, workload)
        for name, shape in {f"Ordinary: {workload.name}": ordinary, **SHAPES}.items():
            progress(name)
            try:
                rows.append(_compare(collector, name, shape, workload.size, runs, allowed, bounds))
            except LoadTestError as error:
                bounds.require(False, f"{name}: {str(error)[-500:]}")
    method = (
        f"From a file to Parquet, with `--memory {_MEMORY // MB}MB --threads 2`, and stopped after "
        f"{_CAP_SECONDS} s. CPU time is the least of {runs} runs, and RSS the most."
    )
    return bounds.judge(markdown(rows, method, [collector.version()]) if rows else "")


def _ordinary(workload: Workload, size: int) -> Case:
    copies = size // workload.size
    return Case(
        workload.path.read_text() * copies, workload.rows * copies, schema=schema_text(workload.schema)
    )


def _compare(
    collector: Collector, name: str, shape: Shape, size: int, runs: int, memory: int, bounds: Bounds
) -> Row:
    row, seconds = {"Shape": name}, []
    for scale in (1, _SCALE):
        case, label = shape(scale * size), f"{name} at {scale}x"
        outcomes = [_measure(collector, case) for _ in range(runs)]
        seconds.append(min(outcome.usage.cpu_seconds for outcome in outcomes))
        peak = max(outcome.usage.peak_rss for outcome in outcomes)
        allowed = memory + _LOOKUP_FACTOR * len(case.lookup)
        bounds.require(peak <= allowed, f"{label}: peak RSS is over {megabytes(allowed)}")
        for rows, letters in {(outcome.rows, outcome.letters) for outcome in outcomes}:
            bounds.require(
                case.adds_up(rows, letters), f"{label}: {rows:,} rows and {letters:,} dead letters"
            )
        row |= {f"CPU at {scale}x": f"{seconds[-1]:.2f} s", f"RSS at {scale}x": megabytes(peak)}
    growth = seconds[1] / seconds[0]
    bounds.require(growth <= _MOST_GROWTH, f"{name}: CPU time grows over {_MOST_GROWTH}x")
    return row | {
        "Growth": f"{growth:.1f}x",
        "Input": megabytes(len(case.text) + len(case.lookup)),
        "Rows": f"{outcomes[0].rows:,}",
        "Dead letters": f"{outcomes[0].letters:,}",
    }


def _measure(collector: Collector, case: Case) -> _Outcome:
    with scratch_folder() as folder:
        path, config = folder / "input.log", folder / "config.yaml"
        path.write_bytes(codecs.BOM_UTF16_LE if case.appends else case.text.encode())
        (folder / "lookup.csv").write_text(case.lookup)
        pipelines = json.dumps({"pipelines": [{"name": "steps", "functions": case.functions}]})
        config.write_text(pipelines.replace("lookup.csv", str(folder / "lookup.csv")))
        arguments: Command = [
            *(path, "--parser", case.parser, "--config", config, "--out", output_folder(folder)),
            *("--memory", f"{_MEMORY // MB}MB", "--threads", "2"),
            *(["--pipeline", "steps"] if case.functions else []),
            *(["--schema", case.schema] if case.schema else []),
            *(["--follow", "--max-idle-time", "1s"] if case.appends else []),
        ]
        with collector.measure(arguments, folder, _LAUNCHER) as process:
            cap = threading.Timer(_CAP_SECONDS, process.kill)
            cap.start()
            try:
                if case.appends:
                    _grow(path, case, process)
                usage = process.wait([0, _HAS_DEAD_LETTERS])
            finally:
                cap.cancel()
        found = re.search(r"([\d,]+) undelivered record", collector.ask(["queue", "status"], folder))
        letters = int(found[1].replace(",", "")) if found else 0
        return _Outcome(usage, count_rows(parquet_files(folder)), letters)


def _grow(path: Path, case: Case, process: MeasuredProcess) -> None:
    text = case.text.encode("utf-16-le")
    with path.open("ab", buffering=0) as file:
        for step in range(case.appends):
            file.write(text[step * len(text) // case.appends : (step + 1) * len(text) // case.appends])
            time.sleep(_APPEND_SECONDS)
    while count_rows(parquet_files(path.parent)) < case.records:
        process.require_running()
        time.sleep(_APPEND_SECONDS)
    process.interrupt()
