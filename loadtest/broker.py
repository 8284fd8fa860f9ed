"""librdkafka's mock cluster, in this process. It makes topics on demand, and forgets all but their ends."""

from collections.abc import Iterable, Sequence

from confluent_kafka import Consumer, Producer, TopicPartition, libversion

from loadtest import LoadTestError

PARTITIONS = 4
# Well under the 5 MiB that the mock keeps of each partition.
TOPIC_BYTES = 16_000_000
_PATIENCE_SECONDS = 60


class Broker:
    def __init__(self) -> None:
        self._producer = Producer({"test.mock.num.brokers": 1, "compression.type": "lz4", "log_level": 3})
        [broker] = self._producer.list_topics(timeout=_PATIENCE_SECONDS).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        self._observers: dict[str, Consumer] = {}

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_: object) -> None:
        for observer in self._observers.values():
            observer.close()

    @staticmethod
    def version() -> str:
        return f"librdkafka {libversion()[0]}"

    def create(self, topic: str) -> None:
        self._producer.list_topics(topic, timeout=_PATIENCE_SECONDS)

    def send(self, topic: str, messages: Iterable[bytes], first: int = 0) -> None:
        """Deals them to the partitions in turn."""
        for number, message in enumerate(messages, first):
            self._producer.produce(topic, message, partition=number % PARTITIONS)
        if self._producer.flush(_PATIENCE_SECONDS):
            raise LoadTestError("the mock cluster did not take every message")

    def committed(self, group: str, topics: Sequence[str]) -> list[int]:
        """The group's offset in each partition."""
        if group not in self._observers:
            self._observers[group] = Consumer({"bootstrap.servers": self.address, "group.id": group})
        partitions = [TopicPartition(topic, number) for topic in topics for number in range(PARTITIONS)]
        found = self._observers[group].committed(partitions, timeout=_PATIENCE_SECONDS)
        return [max(partition.offset, 0) for partition in found]
