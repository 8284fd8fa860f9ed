"""A light, steady sender of numbered events for each kind of source."""

import json
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Event

from loadtest.numbered import DEAD_LETTERS, Answer, Ledger, home_of, numbered_line
from loadtest.numbered_senders import post
from loadtest.sender import HOST

_BATCH_EVENTS = 10
_BATCH_SECONDS = 0.5
_ROTATION_BYTES = 500_000
_SYSLOG_HEADER = b"<14>1 2026-01-01T00:00:00Z host app - - - "

# Sends some lines, and says what it was told. With no acknowledgement, all that was written counts.
Send = Callable[[Sequence[bytes]], Answer]
Wrap = Callable[[Sequence[bytes]], bytes]


@dataclass(frozen=True)
class Feed:
    # The source's label in the metrics.
    name: str
    send: Send
    # Whether a broken line of its is sure to be a dead letter of the collector.
    sends_broken: bool = True
    numbers: list[int] = field(default_factory=list)


def over_http(
    stack: ExitStack,
    port: int,
    path: str = "/",
    wrap: Wrap = b"".join,
    headers: Mapping[str, str] | None = None,
    may_restart: bool = False,
) -> Send:
    """Only a source that `may_restart` may drop the connection."""
    connection = stack.enter_context(closing(HTTPConnection(HOST, port)))

    def send(lines: Sequence[bytes]) -> Answer:
        try:
            return post(connection, wrap(lines), path, headers)
        except (OSError, HTTPException):
            if not may_restart:
                raise
            connection.close()
            return Answer.NONE

    return send


def over_socket(stack: ExitStack, port: int, kind: socket.SocketKind, is_syslog: bool) -> Send:
    """One connection for the whole run, so that a reload that closed it would be seen."""
    connection = stack.enter_context(socket.socket(type=kind))
    connection.connect((HOST, port))

    def send(lines: Sequence[bytes]) -> Answer:
        for line in lines:
            connection.sendall(_SYSLOG_HEADER * is_syslog + line)
        return Answer.ACKNOWLEDGED

    return send


def to_file(path: Path) -> Send:
    """Rotates it by renaming, and keeps one rotation."""

    def send(lines: Sequence[bytes]) -> Answer:
        with path.open("ab") as file:
            file.writelines(lines)
        if path.stat().st_size >= _ROTATION_BYTES:
            path.replace(f"{path}.1")
        return Answer.ACKNOWLEDGED

    return send


def as_hec(lines: Sequence[bytes]) -> bytes:
    return b"".join(b'{"event":%b}' % line for line in lines)


def as_bulk(lines: Sequence[bytes]) -> bytes:
    return b"".join(b'{"create":{"_index":"soak"}}\n' + line for line in lines)


def as_otlp(lines: Sequence[bytes]) -> bytes:
    records = [{"body": {"stringValue": line.decode().strip()}} for line in lines]
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()


@contextmanager
def feeding(feeds: Sequence[Feed], lines: Sequence[bytes], ledger: Ledger) -> Iterator[Event]:
    """The event is set if a sender fails. Its error is raised at the end."""
    stop = Event()

    def run(feed: Feed) -> None:
        while not stop.wait(_BATCH_SECONDS):
            issued = ledger.issue(_BATCH_EVENTS)
            numbers = [number for number in issued if feed.sends_broken or home_of(number) != DEAD_LETTERS]
            feed.numbers.extend(numbers)
            ledger.record(issued, feed.send([numbered_line(n, lines[n % len(lines)]) for n in numbers]))
            for unsent in set(issued) - set(numbers):
                ledger.record(range(unsent, unsent + 1), Answer.REFUSED)

    with ThreadPoolExecutor(len(feeds)) as pool:
        senders = [pool.submit(run, feed) for feed in feeds]
        for sender in senders:
            sender.add_done_callback(lambda _: stop.set())
        try:
            yield stop
        finally:
            stop.set()
    for sender in senders:
        sender.result()
