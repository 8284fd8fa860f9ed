"""A real Kafka broker: tansu, on loopback and in memory. For TLS, socat stands before it."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from program import PATIENCE_SECONDS, Adxflow, Row, Running, free_port, is_listening, rows, wait_until

TOPIC = "logs"
GROUP = "readers"
PARTITIONS = 4
# The least that Kafka allows by default.
SESSION_MS = 6000


@dataclass
class Broker:
    address: str
    # What the test's own clients need to reach it.
    settings: Row
    sent: int = 0

    def __post_init__(self) -> None:
        self._producer = Producer(self.settings)

    def send(self, count: int) -> None:
        """Deals the next numbered events to the partitions in turn."""
        for number in range(self.sent, self.sent + count):
            self._producer.produce(TOPIC, json.dumps({"n": number}), partition=number % PARTITIONS)
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        self.sent += count

    def committed(self) -> int:
        """How many messages the group has committed."""
        partitions = [TopicPartition(TOPIC, number) for number in range(PARTITIONS)]
        with closing(Consumer(self.settings | {"group.id": GROUP})) as observer:
            return sum(max(found.offset, 0) for found in observer.committed(partitions, PATIENCE_SECONDS))


@contextmanager
def tansu(folder: Path, has_tls: bool = False) -> Iterator[Broker]:
    """With one topic. TLS takes the files of `make_certificates` from `folder`."""
    with ExitStack() as stack:

        def serve(port: int, *command: str) -> None:
            # tansu takes its storage and its telemetry from the environment.
            environment = {"PATH": os.environ["PATH"]}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None

        port = free_port()
        public_port = free_port() if has_tls else port
        url, address = f"tcp://127.0.0.1:{port}", f"127.0.0.1:{public_port}"
        urls = ["--listener-url", url, "--advertised-listener-url", f"tcp://{address}"]
        serve(port, "tansu", "broker", "--silent", "--storage-engine", "memory://tansu/", *urls)
        create = ["tansu", "topic", "create", TOPIC, "--broker", url, "--partitions", str(PARTITIONS)]
        subprocess.run(create, cwd=folder, check=True, timeout=PATIENCE_SECONDS)
        settings: Row = {"bootstrap.servers": address, "log_level": 2}
        if has_tls:
            files = "cert=server.pem,key=server-key.pem,verify=0"
            front = f"OPENSSL-LISTEN:{public_port},bind=127.0.0.1,fork,{files}"
            serve(public_port, "socat", front, f"TCP:127.0.0.1:{port}")
            settings |= {"security.protocol": "ssl", "ssl.ca.location": str(folder / "ca.pem")}
        yield Broker(address, settings)


def configure(adxflow: Adxflow, brokers: str, properties: Row) -> Path:
    options = {"session.timeout.ms": SESSION_MS} | properties.get("options", {})
    properties = {"brokers": brokers, "topics": [TOPIC], "group": GROUP} | properties | {"options": options}
    config = adxflow.folder / "config.yml"
    config.write_text(json.dumps({"sources": [{"name": "bus", "type": "kafka", "properties": properties}]}))
    return config


@contextmanager
def member(adxflow: Adxflow, brokers: str, properties: Row) -> Iterator[Running]:
    config = configure(adxflow, brokers, properties)
    flags = ["--data-dir", "data", "--out", "out", "--max-open-time", "500ms"]
    with adxflow.start("run", "-c", config, *flags) as running:
        yield running


def stop(running: Running) -> str:
    """Returns its log."""
    running.process.terminate()
    return running.finish().stderr


def arrived(*members: Adxflow) -> list[int]:
    return sorted(row["n"] for adxflow in members for row in rows(adxflow))
