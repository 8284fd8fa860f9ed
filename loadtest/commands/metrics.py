"""What it costs to serve metrics that are scraped each second."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from loadtest.bounds import TELLING_SIZE, Bounds
from loadtest.collector import Collector
from loadtest.process import Usage
from loadtest.report import markdown
from loadtest.scrape import try_scrape
from loadtest.sender import HOST, reserved_port
from loadtest.trial import Converter, least_cpu, run_trials
from loadtest.workload import Workload

_MOST_COST = 0.02
_SCRAPE_SECONDS = 1
_RETRY_SECONDS = 0.02


def run(collector: Collector, workloads: Sequence[Workload], runs: int) -> str:
    rows, bounds, scrapes = [], Bounds(), list[int]()

    def convert_scraped(workload: Workload, folder: Path) -> Usage:
        is_over = Event()
        with reserved_port() as port, ThreadPoolExecutor(1) as pool:
            scraper = pool.submit(_scrape_until, is_over, port)
            try:
                return collector.convert(workload, folder, flags=["--admin", f"{HOST}:{port}"])
            finally:
                is_over.set()
                scrapes.append(scraper.result())

    converters: dict[str, Converter] = {"no `--admin`": collector.convert, "scraped": convert_scraped}
    for workload in workloads:
        plain, scraped = map(least_cpu, run_trials(workload, converters, runs).values())
        cost = 1 - scraped.speed_against(plain)
        rows += [plain.cells() | {"Cost": ""}, scraped.cells() | {"Cost": f"{cost:.1%}"}]
        if workload.size >= TELLING_SIZE:
            bounds.require(all(scrapes), f"{workload.name}: a run was never scraped")
            bounds.require(cost < _MOST_COST, f"{workload.name}: metrics cost {_MOST_COST:.0%} or more")
    method = (
        f"Best of {runs} interleaved runs from a file to Parquet, by CPU time. The scraped runs answered "
        f"{sum(scrapes)} scrapes in all: one at each start, and then one a second. The stages count in both."
    )
    return bounds.judge(markdown(rows, method, [collector.version()]))


def _scrape_until(is_over: Event, port: int) -> int:
    scrapes = 0
    while not is_over.wait(_SCRAPE_SECONDS if scrapes else _RETRY_SECONDS):
        if metrics := try_scrape(port):
            metrics.require_balance()
            scrapes += 1
    return scrapes
