"""Timed runs, interleaved and checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from loadtest.output import Output, read_output
from loadtest.process import Usage, scratch_folder
from loadtest.reference import reference_output
from loadtest.report import Row, progress
from loadtest.units import MB, megabytes
from loadtest.workload import Workload

Converter = Callable[[Workload, Path], Usage]
Reader = Callable[[str, Workload, Path], Output]


@dataclass(frozen=True)
class Trial:
    workload: Workload
    usage: Usage
    output: Output
    # Of the input.
    size: int

    @property
    def mb_per_cpu_second(self) -> float:
        return self.size / MB / self.usage.cpu_seconds

    def speed_against(self, other: "Trial") -> float:
        return self.mb_per_cpu_second / other.mb_per_cpu_second

    def cells(self) -> Row:
        workload = self.workload
        return {
            "Input": f"{workload.name}, {megabytes(self.size)}, {len(workload.schema)} columns",
            "Run": self.output.tool,
            "MB per CPU-second": f"{self.mb_per_cpu_second:,.0f}",
            "Wall time": f"{self.usage.wall_seconds:.3f} s",
            "Peak RSS": f"{self.usage.peak_rss / MB:,.0f} MB",
            "Output": megabytes(self.output.size),
        }


def run_trials(
    workload: Workload, converters: Mapping[str, Converter], runs: int, read: Reader = read_output
) -> dict[str, list[Trial]]:
    """The converters take turns, so that a busy spell on the machine falls on all of them."""
    reference = reference_output(workload)
    trials: dict[str, list[Trial]] = {label: [] for label in converters}
    for _ in range(runs):
        for label, convert in converters.items():
            trials[label].append(run_trial(workload, label, convert, reference, read))
    return trials


def run_trial(
    workload: Workload,
    label: str,
    convert: Converter,
    reference: Output,
    read: Reader = read_output,
    copies: int = 1,
) -> Trial:
    with scratch_folder() as folder:
        trial = Trial(
            workload, convert(workload, folder), read(label, workload, folder), workload.size * copies
        )
    trial.output.require_same_cells(reference)
    speed = f"{trial.mb_per_cpu_second:,.0f} MB per CPU-second"
    progress(f"{workload.name}, {megabytes(trial.size)}: {label}: {speed}")
    return trial


def least_cpu(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.usage.cpu_seconds)
