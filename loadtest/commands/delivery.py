"""The whole path: HTTP in, durable, uploaded to a separate cluster and confirmed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from loadtest import LoadTestError, sender
from loadtest.collector import Collector
from loadtest.deployment import fresh_deployment
from loadtest.output import output_folder
from loadtest.process import Usage
from loadtest.report import Report, Score, markdown
from loadtest.trial import Converter, least_cpu, run_trials
from loadtest.workload import Workload

_LEAST_SHARE = 0.7
_TABLE = "events"
_MODES: dict[str, dict[str, object]] = {
    "queued": {},
    "streaming": {"mode": "streaming", "fallback_to_queued": False},
}


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    converters: dict[str, Converter] = {"file to `--out`": collector.convert}
    converters |= {f"HTTP, {mode}": partial(_deliver, collector, mode) for mode in _MODES}
    rows, scores = [], []
    for workload in workloads:
        from_file, queued, streaming = map(least_cpu, run_trials(workload, converters, runs).values())
        for trial in (from_file, queued, streaming):
            rows.append(trial.cells() | {"Share of file speed": f"{trial.speed_against(from_file):.0%}"})
        path = f"{workload.name}, HTTP in, durable, uploaded and confirmed, against a file"
        scores.append(Score.at_least(path, queued.speed_against(from_file), _LEAST_SHARE, "{:.0%}"))
    method = (
        f"Best of {runs} interleaved runs by the collector's CPU time, from its start to its exit with "
        "nothing left in its queue. The requests are large. The cluster is a separate `adxflow local` on "
        "the same cores, without TLS, and is not charged. Each mode has its default format: Parquet, and "
        "gzip JSON for streaming. The output is the cluster's table, whose rows and checksums agreed."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


def _deliver(collector: Collector, mode: str, workload: Workload, folder: Path) -> Usage:
    with fresh_deployment(collector) as deployment:
        deployment.cluster.create_table(_TABLE, workload.schema)
        deployment.configure({"table": _TABLE} | _MODES[mode])
        with (
            deployment.cluster.serving(),
            deployment.measure_listener(["--set", "grace_period=10m"]) as process,
        ):
            usage = sender.post_and_stop(process, sender.post_file, workload.path, deployment.port)
        if not deployment.has_delivered_all():
            raise LoadTestError(f"in {mode} mode, the collector stopped before all was confirmed")
        output_folder(folder).mkdir()
        for file in deployment.cluster.files(_TABLE):
            file.rename(output_folder(folder) / file.name)
    return usage
