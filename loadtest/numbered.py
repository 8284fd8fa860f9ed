"""Numbered events, what their senders were told, and the audit of where they ended up."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, StrEnum, auto
from threading import Lock

from pyarrow import parquet

from loadtest.deployment import Deployment
from loadtest.schema import Column, Kind

NUMBER = Column("EventNumber", Kind.LONG)
TABLES = ("busy", "steady", "rare")
DEAD_LETTERS = "dead letters"


class Answer(Enum):
    ACKNOWLEDGED = auto()
    REFUSED = auto()
    NONE = auto()


class Finding(StrEnum):
    ACKNOWLEDGED = "Acknowledged"
    DEAD = "Dead letters"
    UNANSWERED = "Unanswered"
    KEPT = "Unanswered, yet kept"
    LOST = "Lost"
    TWICE = "Twice"
    # In the wrong table, or stored though it was refused or never sent.
    STRAY = "Stray"


FAILURES = (Finding.LOST, Finding.TWICE, Finding.STRAY)


def home_of(number: int) -> str:
    """The tables fill at different rates, so that their blobs are sealed at different places in the input."""
    busy, steady, rare = TABLES
    if number % 997 == 996:
        return DEAD_LETTERS
    return rare if number % 101 == 0 else steady if number % 4 == 0 else busy


def numbered_line(number: int, line: bytes) -> bytes:
    """`line` is a JSON object. It gains a number and a table, or is broken if it is to be a dead letter."""
    home = home_of(number)
    return with_number(number, b'{"broken":}\n' if home == DEAD_LETTERS else for_table(home, line))


def with_number(number: int, line: bytes) -> bytes:
    return b'{"%b":%d,%b' % (NUMBER.name.encode(), number, line.lstrip()[1:])


def for_table(table: str, line: bytes) -> bytes:
    return b'{"SystemS3":"%b",%b' % (table.encode(), line.lstrip()[1:])


def numbers_in(records: Iterable[str]) -> list[int]:
    return [int(number) for number in re.findall(rf'"{NUMBER.name}":(\d+)', "\n".join(records))]


def stored_numbers(deployment: Deployment) -> dict[str, list[int]]:
    stored = {DEAD_LETTERS: numbers_in(deployment.dead_records())}
    for table in TABLES:
        stored[table] = []
        for file in deployment.cluster.files(table):
            stored[table] += parquet.ParquetFile(file).read([NUMBER.name]).column(0).to_pylist()
    return stored


class Ledger:
    def __init__(self) -> None:
        self._lock = Lock()
        self._answers: list[Answer] = []

    def issue(self, count: int) -> range:
        with self._lock:
            self._answers += [Answer.NONE] * count
            return range(len(self._answers) - count, len(self._answers))

    def record(self, numbers: range, answer: Answer) -> None:
        with self._lock:
            self._answers[numbers.start : numbers.stop] = [answer] * len(numbers)

    def audit(self, stored: Mapping[str, Sequence[int]]) -> Counter[Finding]:
        """`stored` has the numbers in each table and in the dead letters."""
        findings = Counter({Finding.DEAD: len(stored[DEAD_LETTERS])})
        copies = [0] * len(self._answers)
        for place, numbers in stored.items():
            for number in numbers:
                if 0 <= number < len(copies) and home_of(number) == place:
                    copies[number] += 1
                else:
                    findings[Finding.STRAY] += 1
        for (answer, count), events in Counter(zip(self._answers, copies, strict=True)).items():
            findings[Finding.TWICE] += events * (count > 1)
            if answer is Answer.ACKNOWLEDGED:
                findings[Finding.ACKNOWLEDGED] += events
                findings[Finding.LOST] += events * (count == 0)
            elif answer is Answer.NONE:
                findings[Finding.UNANSWERED] += events
                findings[Finding.KEPT] += events * (count > 0)
            else:
                findings[Finding.STRAY] += events * count
        return findings
