"""HTTP senders that post numbered events to a collector that keeps dying, and never send one again."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from random import Random
from threading import Event

from loadtest import LoadTestError
from loadtest.numbered import Answer, Ledger, numbered_line
from loadtest.sender import HOST, REFUSALS

SENDERS = 4
# The largest is cut into several chunks, which must count together or not at all.
_REQUEST_EVENTS = (1, 1, 10, 10, 100, 100, 500, 3000)
_LONGEST_PAUSE_SECONDS = 0.02


@contextmanager
def sending(lines: Sequence[bytes], port: int, ledger: Ledger, rng: Random) -> Iterator[None]:
    stop = Event()

    def send(rng: Random) -> None:
        with closing(HTTPConnection(HOST, port)) as connection:
            while not stop.is_set():
                try:
                    if connection.sock is None:
                        connection.connect()
                    numbers = ledger.issue(rng.choice(_REQUEST_EVENTS))
                    body = b"".join(numbered_line(number, lines[number % len(lines)]) for number in numbers)
                    ledger.record(numbers, post(connection, body))
                except (OSError, HTTPException):
                    connection.close()
                time.sleep(rng.uniform(0, _LONGEST_PAUSE_SECONDS))

    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(send, Random(rng.random())) for _ in range(SENDERS)]
        try:
            yield
        finally:
            stop.set()
    for sender in senders:
        sender.result()


def post(
    connection: HTTPConnection, body: bytes, path: str = "/", headers: Mapping[str, str] | None = None
) -> Answer:
    connection.request("POST", path, body, headers or {})
    response = connection.getresponse()
    reply = response.read().decode()
    if response.status == HTTPStatus.OK:
        return Answer.ACKNOWLEDGED
    if response.status in REFUSALS:
        return Answer.REFUSED
    raise LoadTestError(f"the collector answered {response.status}: {reply}")
