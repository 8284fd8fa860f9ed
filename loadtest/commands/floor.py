"""How far a conversion is from only reading its input and compressing it."""

import time
from collections.abc import Callable, Sequence

import pyarrow

from loadtest.collector import Collector
from loadtest.report import Report, markdown
from loadtest.trial import least_cpu, run_trials
from loadtest.units import MB
from loadtest.workload import Workload

_BLOCK_BYTES = 512 << 10


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> Report:
    rows, zstd = [], pyarrow.Codec("zstd", compression_level=1)
    for workload in workloads:
        ours = least_cpu(run_trials(workload, {"adxflow": collector.convert}, runs)["adxflow"])
        reading = min(_cpu_seconds(workload, len) for _ in range(runs))
        floor = min(_cpu_seconds(workload, zstd.compress) for _ in range(runs))
        rows.append(
            {
                "Input": workload.title,
                "Reading": f"{workload.size / MB / reading:,.0f}",
                "Reading and zstd": f"{workload.size / MB / floor:,.0f}",
                "adxflow": f"{ours.mb_per_cpu_second:,.0f}",
                "CPU time against the floor": f"{ours.usage.cpu_seconds / floor:.2f}x",
            }
        )
    method = (
        f"MB per CPU-second, at the best of {runs} runs. The floor reads the file from the page cache in "
        f"blocks of {_BLOCK_BYTES >> 10} KiB, compresses each as it is at level 1, and writes nothing."
    )
    return Report(markdown(rows, method, [collector.version()]))


def _cpu_seconds(workload: Workload, use: Callable[[memoryview], object]) -> float:
    block = memoryview(bytearray(_BLOCK_BYTES))
    started = time.thread_time()
    with workload.path.open("rb", buffering=0) as file:
        while length := file.readinto(block):
            use(block[:length])
    return time.thread_time() - started
