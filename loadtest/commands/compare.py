"""adxflow, ClickHouse, DuckDB and Polars side by side, from a file to Parquet."""

from collections.abc import Mapping, Sequence

from loadtest import LoadTestError, heats
from loadtest.collector import Collector
from loadtest.layouts import Layout
from loadtest.peers import PEERS
from loadtest.peers.peer import Setup
from loadtest.report import Report, Row, Score, markdown
from loadtest.trial import Trial, least_cpu, run_trials
from loadtest.units import MB, megabytes
from loadtest.workload import Workload

# Nobody profiles or tunes on these, so they show whether a gain on their like carries over.
KEPT_ASIDE = ("access", "pairs", "numeric")
_LEAST_SPEED = 2.0
_LEAST_SPEED_BY_INPUT = {"shuffled": 1.2}
_MOST_OUTPUT = 1.3
_OURS = "adxflow"


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, scores, speeds = [], [], {}
    for workload in workloads:
        name = workload.name + (" (kept aside)" if workload.name in KEPT_ASIDE else "")
        ours, peers = _compare(collector, workload, runs)
        speeds[name] = {tool: trial.mb_per_cpu_second for tool, trial in ({_OURS: ours} | peers).items()}
        rows.append(_cells(name, ours, peers))
        if peers:
            scores.append(_score(name, ours, least_cpu(peers.values())))
    method = (
        f"The tools' columns are MB per CPU-second (user and system), at the best of {runs} interleaved "
        "runs. A peer that is well behind the fastest gets one run. adxflow is charged its whole process. A "
        "peer is charged only the time and the added memory of its conversion, on one thread with zstd "
        "level 1, in its fastest setup. A dash means that it has no way to convert the input. Every run's "
        "rows and checksums agreed."
    )
    versions = [collector.version(), *(peer.version() for peer in PEERS)]
    return Report(markdown(rows, method, versions), scores, speeds)


def _compare(collector: Collector, workload: Workload, runs: int) -> tuple[Trial, dict[str, Trial]]:
    """The best run of adxflow, and that of each peer."""

    def race(setups: Sequence[Setup], rounds: int) -> dict[str, list[Trial]]:
        converters = {setup.label: setup.convert for setup in setups}
        return run_trials(workload, {_OURS: collector.convert} | converters, rounds)

    entrants = heats.entrants(workload)
    if not entrants and workload.layout is not Layout.MIXED:
        raise LoadTestError(f"no peer converts {workload.name}")
    trials = race(entrants, 1)
    leaders = heats.near_best({setup: trials[setup.label][0].usage.cpu_seconds for setup in entrants})
    for label, more in race(leaders, runs - 1).items():
        trials[label] += more
    by_peer: dict[str, list[Trial]] = {}
    for setup in entrants:
        by_peer.setdefault(setup.peer.name, []).extend(trials[setup.label])
    return least_cpu(trials[_OURS]), {name: least_cpu(each) for name, each in by_peer.items()}


def _cells(name: str, ours: Trial, peers: Mapping[str, Trial]) -> Row:
    best = least_cpu(peers.values()) if peers else None
    pair = [ours, best] if best else [ours]
    return {
        "Input": f"{name}, {megabytes(ours.workload.size)}, {len(ours.workload.schema)} columns",
        _OURS: f"{ours.mb_per_cpu_second:,.0f}",
        **{
            each.name: f"{peers[each.name].mb_per_cpu_second:,.0f}" if each.name in peers else "-"
            for each in PEERS
        },
        "Against the fastest": f"{ours.speed_against(best):.2f}x" if best else "-",
        "Its setup": best.output.tool if best else "-",
        "Output in MB, ours and its": ", ".join(f"{each.output.size / MB:.1f}" for each in pair),
        "Peak RSS in MB, ours and its": ", ".join(f"{each.usage.peak_rss / MB:.0f}" for each in pair),
    }


def _score(name: str, ours: Trial, best: Trial) -> Score:
    speed, size = ours.speed_against(best), ours.output.size / best.output.size
    least_speed = _LEAST_SPEED_BY_INPUT.get(ours.workload.name, _LEAST_SPEED)
    return Score(
        f"{name}, against the fastest peer",
        f"{speed:.2f}x, with {size:.2f}x its output",
        f"{least_speed:g}x, with at most {_MOST_OUTPUT}x",
        speed >= least_speed and size <= _MOST_OUTPUT,
    )
