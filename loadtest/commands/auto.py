"""What it costs to have the format detected, against naming the parser."""

from collections.abc import Sequence
from functools import partial

from loadtest.collector import Collector
from loadtest.report import Report, Score, markdown
from loadtest.trial import Converter, least_cpu, run_trials
from loadtest.workload import Workload

_MOST_COST = 0.1


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    converters: dict[str, Converter] = {
        "named": collector.convert,
        "auto": partial(collector.convert, parser="auto"),
    }
    rows, scores = [], []
    for workload in workloads:
        named, auto = map(least_cpu, run_trials(workload, converters, runs).values())
        cost = named.speed_against(auto) - 1
        rows.append(
            {
                "Input": workload.title,
                "Named parser": f"{named.mb_per_cpu_second:,.0f}",
                "`auto`": f"{auto.mb_per_cpu_second:,.0f}",
                "Added CPU time": f"{cost:.0%}",
            }
        )
        scores.append(Score.under(f"{workload.name}, the cost of `auto`", cost, _MOST_COST, "{:.0%}"))
    method = f"MB per CPU-second, at the best of {runs} interleaved runs from a file to Parquet."
    return Report(markdown(rows, method, [collector.version()]), scores)
