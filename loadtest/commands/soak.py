"""A long, light run with mixed sources, reloads and a flaky cluster. Nothing may grow or go missing."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from random import Random
from statistics import median
from threading import Event

from loadtest.bounds import Bounds
from loadtest.collector import Collector
from loadtest.feeds import Feed, feeding
from loadtest.flaky import Fault
from loadtest.numbered import DEAD_LETTERS, FAILURES, TABLES, Finding, Ledger, stored_numbers
from loadtest.report import Row, markdown, progress
from loadtest.scrape import Scrape, scrape
from loadtest.soak_rig import Rig
from loadtest.units import MB
from loadtest.workload import Workload, read_lines

_SAMPLE_SECONDS = 1
_SETTLING_SECONDS = 4
_RELOAD_SECONDS = 15
_FEWEST_RELOADS = 4
_SAMPLE_LINES = 2000
# A shorter run is still warming up when it ends.
_TELLING_SECONDS = 300
# How much each may grow from the second fifth of the run to the last.
_SLACK = {"Anonymous RSS in MB": 8, "File handles": 8, "Threads": 4}


def run(collector: Collector, workloads: Sequence[Workload], seconds: int) -> str:
    bounds = Bounds()
    return bounds.judge("\n\n".join(_soak(collector, workload, seconds, bounds) for workload in workloads))


def _soak(collector: Collector, workload: Workload, seconds: int, bounds: Bounds) -> str:
    lines, ledger = list(islice(read_lines(workload.path), _SAMPLE_LINES)), Ledger()
    with ExitStack() as stack:
        rig = Rig(stack, collector, workload.schema, Random(random.random()))
        feeds = rig.feeds()
        with feeding(feeds, lines, ledger) as has_failed:
            samples = _watch(rig, seconds, has_failed)
        # What has no acknowledgement may still be on its way in.
        time.sleep(_SETTLING_SECONDS)
        rig.drain()
        metrics, core_share = scrape(rig.admin_port), rig.service.cpu_seconds() / seconds
        rig.service.stop()
        stored = stored_numbers(rig.deployment)

    findings = ledger.audit(stored)
    rows = [
        _row(f"Events: {finding.lower()}", findings[finding], 0 if finding in FAILURES else None, bounds)
        for finding in Finding
    ]
    rows += [_row(name, *counts, bounds) for name, counts in _counters(metrics, feeds, stored, rig).items()]
    fifth = max(1, len(samples) // 5)
    for name, slack in _SLACK.items():
        early, late = (
            median(each[name] for each in part) for part in (samples[: 2 * fifth][-fifth:], samples[-fifth:])
        )
        rows.append({"Measure": name, "Found": f"{late:.0f}", "Should be": f"at most {early:.0f} + {slack}"})
        bounds.require(seconds < _TELLING_SECONDS or late <= early + slack, f"{name} grew")
    sent = sum(len(feed.numbers) for feed in feeds)
    method = (
        f"{seconds / 60:g} minutes of {workload.name}, {sent / seconds:.0f} events a "
        f"second in all, on {core_share:.1%} of a core. The counters added up in each of {len(samples):,} "
        "scrapes, and should be what was sent and stored. Memory, handles and threads are the medians of "
        "the last fifth of the run, against its second fifth. The cluster is a separate `adxflow local`, "
        f"behind a proxy that made {', '.join(f'{rig.faults[fault]:,} {fault}' for fault in Fault)}."
    )
    return markdown(rows, method, [collector.version()])


def _watch(rig: Rig, seconds: int, has_failed: Event) -> list[dict[str, float]]:
    """Scrapes each second and reloads now and then. Returns what the collector held at each scrape."""
    samples, started = list[dict[str, float]](), time.monotonic()
    reload_seconds = min(_RELOAD_SECONDS, seconds / _FEWEST_RELOADS)
    while time.monotonic() - started < seconds and not has_failed.wait(_SAMPLE_SECONDS):
        scrape(rig.admin_port)
        held = (rig.service.own_memory() / MB, rig.service.open_files(), rig.service.threads())
        samples.append(dict(zip(_SLACK, held, strict=True)))
        elapsed = time.monotonic() - started
        if elapsed >= reload_seconds * (rig.reloads.total() + 1):
            rig.reload()
            progress(
                f"{elapsed:.0f} s: {', '.join(f'{name} {own:.0f}' for name, own in samples[-1].items())}"
            )
    return samples


def _counters(
    metrics: Scrape, feeds: Sequence[Feed], stored: Mapping[str, Sequence[int]], rig: Rig
) -> dict[str, tuple[int, int]]:
    """Each as the collector gives it, and as it should be."""
    everything = set(chain.from_iterable(stored.values()))
    expected = [
        *(
            ("events_received", f'source="{feed.name}"', len(everything.intersection(feed.numbers)))
            for feed in feeds
        ),
        ("events_dead_lettered", "", len(stored[DEAD_LETTERS])),
        *(("rows_confirmed", f'table="{table}"', len(stored[table])) for table in TABLES),
        *(("reloads", f'result="{result}"', count) for result, count in rig.reloads.items()),
    ]
    return {
        f"`{name}` {labels}".strip(): (metrics.sum(f"{name}_total", labels), count)
        for name, labels, count in expected
    }


def _row(name: str, found: int, expected: int | None, bounds: Bounds) -> Row:
    bounds.require(expected in (None, found), f"{name} is {found:,}, not {expected}")
    return {"Measure": name, "Found": f"{found:,}", "Should be": "" if expected is None else f"{expected:,}"}
