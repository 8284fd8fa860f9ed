"""adxflow, ClickHouse, DuckDB and Polars side by side, from a file to Parquet."""

from collections.abc import Iterator, Sequence

from loadtest import LoadTestError, heats
from loadtest.collector import Collector
from loadtest.layouts import Layout
from loadtest.peers import PEERS
from loadtest.report import Row, markdown
from loadtest.trial import Trial, least_cpu, run_trials
from loadtest.workload import Workload

# Nobody profiles or tunes on these, so they show whether a gain on their like carries over.
KEPT_ASIDE = ("access", "pairs", "numeric")


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> str:
    rows = [row for workload in workloads for row in _rows(_compare(collector, workload, runs))]
    method = (
        f"Best of {runs} interleaved runs by CPU time (user and system). adxflow is charged its whole "
        "process. A peer is charged only the time and the added memory of its conversion, on one thread "
        "with zstd level 1, and is shown in its fastest setup. Every run's rows and checksums agreed."
    )
    return markdown(rows, method, [collector.version(), *(peer.version() for peer in PEERS)])


def _compare(collector: Collector, workload: Workload, runs: int) -> list[Trial]:
    """The best run of adxflow, and then of each peer."""
    setups = {setup.label: setup for peer in PEERS for setup in heats.finalists(peer, workload)}
    if not setups and workload.layout is not Layout.MIXED:
        raise LoadTestError(f"no peer converts {workload.name}")
    converters = {label: setup.convert for label, setup in setups.items()}
    trials = run_trials(workload, {"adxflow": collector.convert} | converters, runs)
    by_tool: dict[str, list[Trial]] = {"adxflow": trials["adxflow"]}
    for label, setup in setups.items():
        by_tool.setdefault(setup.peer.name, []).extend(trials[label])
    return [least_cpu(each) for each in by_tool.values()]


def _rows(trials: Sequence[Trial]) -> Iterator[Row]:
    fastest_peer = least_cpu(trials[1:] or trials)
    for trial in trials:
        speed = trial.mb_per_cpu_second / fastest_peer.mb_per_cpu_second
        yield trial.cells() | {
            "Speed against the fastest peer": f"{speed:.2f}x",
            "Output against that peer's": f"{trial.output.size / fastest_peer.output.size:.2f}x",
        }
