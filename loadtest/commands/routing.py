"""Speed when the events of one file are spread over many tables, against one."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loadtest import LoadTestError
from loadtest.collector import Collector
from loadtest.numbered import for_table
from loadtest.output import count_rows, output_folder
from loadtest.process import Usage, scratch_folder
from loadtest.report import Report, Score, markdown
from loadtest.schema import schema_text
from loadtest.trial import Converter, least_cpu, run_trials
from loadtest.workload import Workload, read_lines

_TABLES = [f"table{index:03}" for index in range(200)]
_LEAST_SHARE = 0.5


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        with scratch_folder() as inputs:
            converters = {
                "one table": _spreading(collector, workload, _TABLES[:1], inputs / "one.ndjson"),
                f"{len(_TABLES)} tables": _spreading(collector, workload, _TABLES, inputs / "many.ndjson"),
            }
            one, many = map(least_cpu, run_trials(workload, converters, runs).values())
        for trial in (one, many):
            rows.append(trial.cells() | {"Share of one table's speed": f"{trial.speed_against(one):.0%}"})
        path = f"{workload.name}, {len(_TABLES)} tables against one"
        scores.append(Score.at_least(path, many.speed_against(one), _LEAST_SHARE, "{:.0%}"))
    method = (
        f"Best of {runs} interleaved runs by CPU time, from a file to Parquet. Each event names its table, "
        "drawn at random, in an added `SystemS3` field that does not count as input."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _spreading(collector: Collector, workload: Workload, tables: Sequence[str], path: Path) -> Converter:
    homes = random.choices(tables, k=workload.rows)
    with path.open("wb") as file:
        file.writelines(map(for_table, homes, read_lines(workload.path)))
    schema = json.dumps({"Shared": schema_text(workload.schema)})
    entries = json.dumps([{"table": table, "schema": "Shared"} for table in tables])
    flags = ["--set", f"schemas={schema}", "--set", f"targets.0.properties.tables={entries}"]

    def convert(_: Workload, folder: Path) -> Usage:
        usage = collector.convert(replace(workload, path=path), folder, flags=flags)
        for table, expected in Counter(homes).items():
            if (rows := count_rows((output_folder(folder) / table).glob("*.parquet"))) != expected:
                raise LoadTestError(f"{table} has {rows:,} rows for {expected:,} events")
        return usage

    return convert
