"""Finds each peer's fastest setups for an input, on its first part. The choice is remembered."""

from collections.abc import Iterable
from functools import partial

from loadtest import LoadTestError
from loadtest.cache import fingerprint, remembered
from loadtest.peers.peer import Peer, Setup
from loadtest.process import scratch_folder
from loadtest.reference import reference_output
from loadtest.report import machine, progress
from loadtest.trial import run_trial
from loadtest.units import MB
from loadtest.workload import Workload

SAMPLE_SIZE = 25 * MB
# A setup that takes at most this many times as long as the best may only have had bad luck.
MARGIN = 1.2
_CODE = ("heats.py", "layouts.py", "peers/*.py")


def finalists(peer: Peer, workload: Workload) -> list[Setup]:
    """The fastest first. There are none if the peer cannot convert the workload."""
    recipe = (workload, peer.version(), machine())
    return remembered(f"heats-{fingerprint(recipe, _CODE)}", partial(_hold_heats, peer, workload))


def _hold_heats(peer: Peer, workload: Workload) -> list[Setup]:
    """Tries each reader with one writer, and then the best readers with the other writers."""
    first_writer, *other_writers = peer.writers
    with scratch_folder() as folder:
        sample = workload.head(workload.rows * SAMPLE_SIZE // workload.size, folder)
        seconds = _cpu_seconds((Setup(peer, reader, first_writer) for reader in peer.readers(sample)), sample)
        others = [
            Setup(peer, best.reader, writer) for best in _near_best(seconds) for writer in other_writers
        ]
        return _near_best(seconds | _cpu_seconds(others, sample))


def _cpu_seconds(setups: Iterable[Setup], sample: Workload) -> dict[Setup, float]:
    seconds = {}
    for setup in setups:
        reference = reference_output(sample)
        try:
            seconds[setup] = run_trial(sample, setup.label, setup.convert, reference).usage.cpu_seconds
        except LoadTestError as error:
            progress(f"{sample.name}: {setup.label} is left out: {error}")
    return seconds


def _near_best(seconds: dict[Setup, float]) -> list[Setup]:
    ranked = sorted(seconds, key=seconds.__getitem__)
    return [setup for setup in ranked if seconds[setup] <= MARGIN * seconds[ranked[0]]]
