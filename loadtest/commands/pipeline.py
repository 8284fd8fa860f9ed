"""What a pipeline of one filter and three evals costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loadtest import LoadTestError
from loadtest.collector import Collector
from loadtest.matching import bind_columns
from loadtest.output import Output, checked_output, connect, parquet_files
from loadtest.process import Usage
from loadtest.reference import reference_output
from loadtest.report import Report, Score, markdown
from loadtest.schema import parse_schema
from loadtest.trial import least_cpu, run_trial
from loadtest.workload import Workload

_MOST_COST = 0.25
_ADDED = parse_schema("Class:string,Notable:bool,Label:string")


@dataclass(frozen=True)
class _Pipeline:
    # True of no event, so that it saves no work.
    drop: str
    # For each added column: its expression, and the same in SQL, which checks it.
    evals: tuple[tuple[str, str], ...]


_PIPELINES = {
    "flat": _Pipeline(
        "proto == 'icmp' || query.endsWith('.local')",
        (
            (
                "rcode_name == 'NOERROR' ? 'answered' : 'failed'",
                "if(rcode_name = 'NOERROR', 'answered', 'failed')",
            ),
            ("rtt > 0.05", "coalesce(rtt > 0.05, false)"),
            ("`${proto}/${qtype_name}`", "proto || '/' || qtype_name"),
        ),
    ),
    "syslog": _Pipeline(
        "appname == 'healthd' || message.startsWith('DEBUG')",
        (
            ("severity <= 4 ? 'problem' : 'routine'", "if(pri % 8 <= 4, 'problem', 'routine')"),
            ("message.includes('Failed')", "contains(message, 'Failed')"),
            ("appname.toLowerCase()", "lower(appname)"),
        ),
    ),
}
INPUTS = tuple(_PIPELINES)


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, scores = [], []
    for workload in workloads:
        if workload.name not in _PIPELINES:
            raise LoadTestError(f"there is no pipeline for {workload.name}: use {' or '.join(INPUTS)}")
        reference, piped = reference_output(workload), _Piped(collector, _PIPELINES[workload.name])
        rounds = [
            (
                run_trial(workload, "no pipeline", collector.convert, reference),
                run_trial(workload, "pipeline", piped.convert, reference, piped.read),
            )
            for _ in range(runs)
        ]
        bare, with_pipeline = map(least_cpu, zip(*rounds, strict=True))
        cost = bare.speed_against(with_pipeline) - 1
        rows.append(
            {
                "Input": workload.title,
                "No pipeline": f"{bare.mb_per_cpu_second:,.0f}",
                "One filter and three evals": f"{with_pipeline.mb_per_cpu_second:,.0f}",
                "Added CPU time": f"{cost:.0%}",
            }
        )
        scores.append(Score.under(f"{workload.name}, the cost of a pipeline", cost, _MOST_COST, "{:.0%}"))
    method = (
        f"MB per CPU-second, at the best of {runs} interleaved runs from a file to Parquet. The filter drops "
        "nothing, and the cost includes a new column for each eval."
    )
    return Report(markdown(rows, method, [collector.version()]), scores)


@dataclass(frozen=True)
class _Piped:
    collector: Collector
    pipeline: _Pipeline

    def convert(self, workload: Workload, folder: Path) -> Usage:
        evals = [{"eval": {"add": {name: script}}} for name, (script, _) in self._evals().items()]
        widened = replace(workload, bindings=workload.bindings + bind_columns(_ADDED, []))
        return self.collector.convert(
            widened, folder, functions=[{"drop": {}, "filter": self.pipeline.drop}, *evals]
        )

    def read(self, tool: str, workload: Workload, folder: Path) -> Output:
        files, evals = parquet_files(folder), self._evals()
        with connect() as connection:
            table = connection.read_parquet([str(file) for file in files])
            for name, (_, sql) in evals.items():
                if table.filter(f"{name} IS DISTINCT FROM ({sql})").limit(1).fetchall():
                    raise LoadTestError(f"the pipeline gave `{name}` a wrong value in {workload.name}")
            original = table.project(f"* EXCLUDE ({', '.join(evals)})")
            return checked_output(tool, workload, original, sum(file.stat().st_size for file in files))

    def _evals(self) -> dict[str, tuple[str, str]]:
        return {column.name: each for column, each in zip(_ADDED, self.pipeline.evals, strict=True)}
