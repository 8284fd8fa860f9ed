"""The collector's cost when the same input comes by a pipe or in HTTP requests instead of from a file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from loadtest import sender, timed_sender
from loadtest.collector import Collector
from loadtest.process import Usage, scratch_folder
from loadtest.report import Report, markdown
from loadtest.trial import Converter, least_cpu, run_trials
from loadtest.units import MB
from loadtest.workload import Workload

_MOST_TINY_REQUESTS = 20_000


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    converters: dict[str, Converter] = {
        "file": collector.convert,
        "standard input": collector.convert_piped,
        "HTTP, large requests": partial(_over_http, collector, sender.post_file),
    }
    tiny = {
        "HTTP, tiny requests": partial(
            _over_http, collector, partial(timed_sender.post_timed, request_size=0)
        )
    }
    rows = []
    for workload in workloads:
        with scratch_folder() as folder:
            by_way = run_trials(workload, converters, runs)
            by_way |= run_trials(workload.head(_MOST_TINY_REQUESTS, folder), tiny, runs)
            trials = [least_cpu(each) for each in by_way.values()]
            rows += [
                trial.cells()
                | {
                    "Events per CPU-second": f"{trial.workload.rows / trial.usage.cpu_seconds:,.0f}",
                    "Share of file speed": f"{trial.speed_against(trials[0]):.0%}",
                }
                for trial in trials
            ]
    method = (
        f"Best of {runs} runs to `--out` by the collector's CPU time, from its start to its exit. Large "
        f"requests are {sender.REQUEST_SIZE // MB} MB on {sender.CONNECTIONS} connections, and tiny ones are "
        f"one event on {timed_sender.CONNECTIONS}. They come uncompressed from the same machine, and each "
        "waits for its reply, which follows an fsync."
    )
    return Report(markdown(rows, method, [collector.version()]))


def _over_http(collector: Collector, post: sender.Poster, workload: Workload, folder: Path) -> Usage:
    with (
        sender.reserved_port() as port,
        collector.listen(f"{sender.HOST}:{port}", workload.schema, folder) as process,
    ):
        return sender.post_and_stop(process, post, workload.path, port)
