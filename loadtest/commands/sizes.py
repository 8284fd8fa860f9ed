"""Speed and memory on a tiny input, a middling one and a very large one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from loadtest.collector import Collector
from loadtest.process import scratch_folder
from loadtest.reference import reference_output
from loadtest.report import Report, Score, markdown
from loadtest.trial import Trial, least_cpu, run_trial, run_trials
from loadtest.units import MB, megabytes
from loadtest.workload import Workload

_TINY_SIZE = 1000
_RUNS = 3
_LEAST_SHARE = 0.9
_MOST_RSS = 300 * MB
_LABEL = "standard input"


def run(collector: Collector, workloads: Sequence[Workload], copies: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        with scratch_folder() as folder:
            tiny = _best(
                collector, workload.head(max(1, round(workload.rows * _TINY_SIZE / workload.size)), folder)
            )
            middle, large = _best(collector, workload), _repeated(collector, workload, copies)
            rows += [trial.cells() for trial in (tiny, middle, large)]
        path = f"{workload.name}, {megabytes(large.size)}"
        against = f"{path}, against the speed at {megabytes(middle.size)}"
        scores += [
            Score.at_least(against, large.speed_against(middle), _LEAST_SHARE, "{:.0%}"),
            Score.under(f"{path}, peak RSS", large.usage.peak_rss / MB, _MOST_RSS / MB, "{:,.0f} MB"),
        ]
    method = (
        f"Through a pipe to Parquet. The first two are the best of {_RUNS} runs by CPU time. The last is one "
        f"run over {copies} copies of the second. At the default size a copy is several row groups long, so "
        "no dictionary or compression window sees a repeat."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _best(collector: Collector, workload: Workload) -> Trial:
    return least_cpu(run_trials(workload, {_LABEL: collector.convert_piped}, _RUNS)[_LABEL])


def _repeated(collector: Collector, workload: Workload, copies: int) -> Trial:
    once = reference_output(workload)
    reference = replace(once, checksums={name: total * copies for name, total in once.checksums.items()})
    convert = partial(collector.convert_piped, copies=copies)
    return run_trial(
        replace(workload, rows=workload.rows * copies), _LABEL, convert, reference, copies=copies
    )
