"""What it costs to take JSON out of a container runtime's log."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loadtest.collector import Collector
from loadtest.generators.containers import SPLIT_EVERY, cri_entries
from loadtest.process import Usage, scratch_folder
from loadtest.report import Report, Score, markdown
from loadtest.trial import Converter, Trial, least_cpu, run_trials
from loadtest.workload import Workload, read_lines

_LEAST_SPEED = 0.6
_POD_LOG = "pods/shop_web-7d9f_0a1b/app/0.log"


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        plain, wrapped = _best_trials(collector, workload, runs)
        speed = wrapped.speed_against(plain)
        rows.append(
            {
                "Input": workload.title,
                "Plain": f"{plain.mb_per_cpu_second:,.0f}",
                "In a pod's log": f"{wrapped.mb_per_cpu_second:,.0f}",
                "Share of the speed": f"{speed:.0%}",
            }
        )
        scores.append(Score.at_least(f"{workload.name}, CRI against plain", speed, _LEAST_SPEED, "{:.0%}"))
    method = (
        f"MB of the app's own lines per CPU-second, at the best of {runs} interleaved runs from a file to "
        f"Parquet. One line in {SPLIT_EVERY:,} is split."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _best_trials(collector: Collector, workload: Workload, runs: int) -> list[Trial]:
    with scratch_folder() as node:
        path = node / _POD_LOG
        path.parent.mkdir(parents=True)
        with path.open("wb") as file:
            file.writelines(cri_entries(read_lines(workload.path)))

        def convert_wrapped(plain: Workload, folder: Path) -> Usage:
            return collector.convert(replace(plain, path=path), folder, parser="auto")

        converters: dict[str, Converter] = {"plain": collector.convert, "cri": convert_wrapped}
        return [least_cpu(trials) for trials in run_trials(workload, converters, runs).values()]
