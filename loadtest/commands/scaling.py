"""Wall time on two cores against one, for one file into one table."""

import os
from collections.abc import Sequence
from functools import partial

from loadtest import LoadTestError
from loadtest.collector import Collector
from loadtest.report import Report, Score, markdown
from loadtest.trial import run_trials
from loadtest.workload import Workload

_LEAST_SPEED_UP = 1.85


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise LoadTestError("scaling needs two cores")
    converters = {
        "adxflow, one core": partial(collector.convert, cores=cores[:1]),
        "adxflow, two cores": partial(collector.convert, cores=cores[:2]),
    }
    rows, scores = [], []
    for workload in workloads:
        one_core, two_cores = (
            min(trials, key=lambda trial: trial.usage.wall_seconds)
            for trials in run_trials(workload, converters, runs).values()
        )
        for trial in (one_core, two_cores):
            speed_up = one_core.usage.wall_seconds / trial.usage.wall_seconds
            rows.append(trial.cells() | {"Speed-up by the clock": f"{speed_up:.2f}x"})
        scores.append(
            Score.at_least(f"{workload.name}, two cores against one", speed_up, _LEAST_SPEED_UP, "{:.2f}x")
        )
    method = f"Best of {runs} interleaved runs by wall time, pinned with `taskset`."
    return Report(markdown(rows, method, [collector.version()]), scores)
