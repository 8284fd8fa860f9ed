"""kcat produces and adxflow consumes, through librdkafka's mock cluster or `INTEROP_KAFKA_BROKERS`."""

import json
import os
import re
import subprocess
import time
import uuid
from collections.abc import Iterable, Iterator

import pytest
from program import PATIENCE_SECONDS, Adxflow, read_parquet

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
EVENTS_PER_CODEC = 1000
# The least that a broker allows by default. The mock makes a rebalance last almost as long.
SESSION_MS = 6000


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

    def arrived() -> list[int]:
        files = sorted(adxflow.folder.glob("out/events/*.parquet"))
        return sorted(read_parquet(files)["n"].to_pylist()) if files else []

    options = {"session.timeout.ms": SESSION_MS}
    properties = {"brokers": brokers, "topics": [name], "group": name, "options": options}
    config = adxflow.folder / "config.yml"
    config.write_text(json.dumps({"sources": [{"name": "bus", "type": "kafka", "properties": properties}]}))
    with adxflow.start("run", "-c", config, "--out", "out", "--max-open-time", "200ms") as running:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(arrived()) < total and time.monotonic() < deadline and running.process.poll() is None:
            time.sleep(0.1)
        running.process.terminate()
        running.finish()
    assert arrived() == list(range(total))

    kcat(brokers, "-P", "-t", name, messages=["later"])
    settings = ["-X", "auto.offset.reset=earliest", "-X", f"session.timeout.ms={SESSION_MS}"]
    assert kcat(brokers, *settings, "-q", "-e", "-G", name, name) == '"later"\n'
