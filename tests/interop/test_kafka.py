"""kcat produces and adxflow consumes, through librdkafka's mock cluster or `INTEROP_KAFKA_BROKERS`.

Debian 12's kcat cannot read tansu's list of API versions.
"""

import json
import os
import re
import subprocess
import uuid
from collections.abc import Iterable, Iterator

import pytest
from broker import SESSION_MS, arrived, member, stop
from program import PATIENCE_SECONDS, Adxflow, wait_until

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
EVENTS_PER_CODEC = 1000


@pytest.fixture
def brokers() -> Iterator[str]:
    if real := os.environ.get("INTEROP_KAFKA_BROKERS"):
        yield real
        return
    # The cluster lives inside a producer that waits for input. The mock replaces its `-b`.
    command = ["kcat", "-P", "-b", "127.0.0.1:1", "-t", "idle", "-X", "test.mock.num.brokers=3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
        try:
            assert host.stderr
            yield next(",".join(found) for line in host.stderr if (found := mock_addresses(line)))
        finally:
            host.kill()


def mock_addresses(line: str) -> list[str]:
    return re.findall(r"127\.0\.0\.1:\d+", line.partition("replaced with")[2])


def kcat(brokers: str, *arguments: str, messages: Iterable[object] = ()) -> str:
    lines = "".join(f"{json.dumps(message)}\n" for message in messages)
    command = ["kcat", "-b", brokers, *arguments]
    return subprocess.run(
        command, input=lines, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_SECONDS
    ).stdout


def test_every_codec_arrives_and_kcat_goes_on_from_the_committed_offsets(
    adxflow: Adxflow, brokers: str
) -> None:
    name = f"adxflow-{uuid.uuid4().hex}"
    for index, codec in enumerate(CODECS):
        numbers = range(index * EVENTS_PER_CODEC, (index + 1) * EVENTS_PER_CODEC)
        kcat(brokers, "-P", "-t", name, "-z", codec, messages=({"n": n} for n in numbers))
    total = len(CODECS) * EVENTS_PER_CODEC + 2
    kcat(brokers, "-P", "-t", name, messages=[{"records": [{"n": total - 2}, {"n": total - 1}]}])

    with member(adxflow, brokers, {"topics": [name], "group": name}) as running:
        wait_until(lambda: len(arrived(adxflow)) >= total or running.process.poll() is not None)
        stop(running)
    assert arrived(adxflow) == list(range(total))

    kcat(brokers, "-P", "-t", name, messages=["later"])
    settings = ["-X", "auto.offset.reset=earliest", "-X", f"session.timeout.ms={SESSION_MS}"]
    assert kcat(brokers, *settings, "-q", "-e", "-G", name, name) == '"later"\n'
