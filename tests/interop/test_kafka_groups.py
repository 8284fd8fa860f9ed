"""Partitions move between two members of a group on a real broker, while messages keep coming.

There are only two because tansu, unlike Kafka, ends a rebalance without waiting for a third member.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from broker import PARTITIONS, Broker, arrived, member, stop, tansu
from program import Adxflow, Row, wait_until

# The options, and how many partitions the first member gives up when the second joins.
STRATEGIES = [
    pytest.param({}, PARTITIONS // 2, id="cooperative"),
    pytest.param({"partition.assignment.strategy": "range"}, PARTITIONS, id="range"),
]
HEARTBEAT = {"heartbeat.interval.ms": 500}
# With no timer to speak of, only a hand-over can have committed.
NO_TIMER = {"auto.commit.interval.ms": 600_000}


@pytest.fixture
def broker(tmp_path: Path) -> Iterator[Broker]:
    with tansu(tmp_path) as started:
        yield started


@pytest.fixture
def pair(adxflow: Adxflow) -> list[Adxflow]:
    members = [Adxflow(adxflow.binary, adxflow.folder / name) for name in ("first", "second")]
    for each in members:
        each.folder.mkdir()
    return members


def send_until(broker: Broker, has_happened: Callable[[], object]) -> None:
    def step() -> bool:
        broker.send(10 * PARTITIONS)
        return bool(has_happened())

    wait_until(step)


def send_until_it_reads_every_partition(broker: Broker, adxflow: Adxflow) -> None:
    mark = broker.sent
    send_until(broker, lambda: len({n % PARTITIONS for n in arrived(adxflow) if n >= mark}) == PARTITIONS)


@pytest.mark.parametrize("leaver", [0, 1], ids=["the leader leaves", "the newcomer leaves"])
@pytest.mark.parametrize(("options", "given_up"), STRATEGIES)
def test_a_clean_hand_over_loses_and_repeats_nothing(
    broker: Broker, pair: list[Adxflow], options: Row, given_up: int, leaver: int
) -> None:
    properties, stayer = {"options": options | HEARTBEAT | NO_TIMER}, 1 - leaver
    with member(pair[0], broker.address, properties) as first:
        send_until_it_reads_every_partition(broker, pair[0])
        with member(pair[1], broker.address, properties) as second:
            send_until(broker, lambda: arrived(pair[1]))
            running = [first, second]
            running[leaver].process.terminate()
            send_until_it_reads_every_partition(broker, pair[stayer])
            wait_until(lambda: len(set(arrived(*pair))) == broker.sent)
            logs = {leaver: running[leaver].finish().stderr, stayer: stop(running[stayer])}
    assert arrived(*pair) == list(range(broker.sent)), logs
    assert broker.committed() == broker.sent
    assert len(re.findall(r"giving up logs \[(.*)\]", logs[0])[0].split(",")) == given_up
    assert not any("read again" in log for log in logs.values()), logs


@pytest.mark.parametrize("strategy", ["cooperative-sticky", "range"])
def test_a_killed_member_loses_nothing(broker: Broker, pair: list[Adxflow], strategy: str) -> None:
    properties = {"options": {"partition.assignment.strategy": strategy} | HEARTBEAT}
    killed, successor = pair
    # The successor starts after the kill: under `range`, tansu gives a running member no new partitions.
    with member(killed, broker.address, properties) as running:
        send_until(broker, broker.committed)
        running.process.kill()
    with member(successor, broker.address, properties) as running:
        send_until_it_reads_every_partition(broker, successor)
        wait_until(lambda: broker.committed() == broker.sent)
        stop(running)
    # What it had committed and not yet delivered is in its queue.
    killed.run("run", "--data-dir", "data", "--out", "out")
    assert set(arrived(*pair)) == set(range(broker.sent))
    assert len(set(arrived(successor))) < broker.sent
