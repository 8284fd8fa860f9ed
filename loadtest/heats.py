"""Finds each peer's fastest setups for an input, on its first part. The choice is remembered."""

from collections.abc import Iterable, Mapping
from functools import partial

from loadtest import LoadTestError
from loadtest.cache import fingerprint, remembered
from loadtest.peers import PEERS
from loadtest.peers.peer import Peer, Setup
from loadtest.process import scratch_folder
from loadtest.reference import reference_output
from loadtest.report import machine, progress
from loadtest.trial import run_trial
from loadtest.units import MB
from loadtest.workload import Workload

_SAMPLE_SIZE = 25 * MB
# A setup that takes at most this many times as long as the best may only have had bad luck.
_MARGIN = 1.25
_MOST_CONTENDERS = 3
_PEER_FILES = ("peer", "sql_peer", "worker", "clickhouse", "syslog", "duck", "polar")
_CODE = ("heats.py", "layouts.py", *(f"peers/{name}.*" for name in _PEER_FILES))


def entrants(workload: Workload) -> list[Setup]:
    """The best setup of each peer that can convert the workload, and any other near the best of all."""
    by_peer = []
    for peer in PEERS:
        recipe = fingerprint((workload.identity, peer.version(), machine()), _CODE)
        by_peer.append(remembered(f"heats-{recipe}", partial(_hold_heats, peer, workload)))
    winners = [near_best(seconds)[0] for seconds in by_peer if seconds]
    contenders = near_best({setup: each for seconds in by_peer for setup, each in seconds.items()})
    return list(dict.fromkeys(winners + contenders))


def near_best(seconds: Mapping[Setup, float]) -> list[Setup]:
    ranked = sorted(seconds, key=seconds.__getitem__)[:_MOST_CONTENDERS]
    return [setup for setup in ranked if seconds[setup] <= _MARGIN * seconds[ranked[0]]]


def _hold_heats(peer: Peer, workload: Workload) -> dict[Setup, float]:
    """Tries each reader with one writer, and then the best readers with the other writers."""
    first_writer, *other_writers = peer.writers
    with scratch_folder() as folder:
        sample = workload.head(workload.rows * _SAMPLE_SIZE // workload.size, folder)
        seconds = _cpu_seconds((Setup(peer, reader, first_writer) for reader in peer.readers(sample)), sample)
        others = [Setup(peer, best.reader, writer) for best in near_best(seconds) for writer in other_writers]
        return seconds | _cpu_seconds(others, sample)


def _cpu_seconds(setups: Iterable[Setup], sample: Workload) -> dict[Setup, float]:
    seconds = {}
    for setup in setups:
        reference = reference_output(sample)
        try:
            seconds[setup] = run_trial(sample, setup.label, setup.convert, reference).usage.cpu_seconds
        except LoadTestError as error:
            progress(f"{sample.name}: {setup.label} is left out: {error}")
    return seconds
