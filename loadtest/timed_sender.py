"""Posts a file in mid-sized requests and times each reply.

It shares the collector's cores, so bodies go by `sendfile` and replies are hardly parsed.
"""

import os
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from loadtest import LoadTestError
from loadtest.sender import HOST

CONNECTIONS = 32
REQUEST_SIZE = 300_000
_HEAD = b"POST / HTTP/1.1\r\nHost: %b\r\nContent-Length: %%d\r\n\r\n" % HOST.encode()


@dataclass(frozen=True)
class Timing:
    bytes_per_second: float
    reply_seconds: list[float]


def post_timed(
    path: Path, port: int, bytes_per_second: float | None = None, request_size: int = REQUEST_SIZE
) -> Timing:
    """At a set rate a reply is timed from when its request was due, so that falling behind counts too."""
    bodies = iter(list(_bodies(path, request_size)))

    def post_all(file: int) -> list[float]:
        reply_seconds = []
        with socket.create_connection((HOST, port)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            for body in bodies:
                due = started + body.start / bytes_per_second if bytes_per_second else time.monotonic()
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                _post(connection, file, body)
                reply_seconds.append(time.monotonic() - due)
        return reply_seconds

    with path.open("rb") as file, ThreadPoolExecutor(CONNECTIONS) as pool:
        started = time.monotonic()
        replies = [seconds for each in pool.map(post_all, [file.fileno()] * CONNECTIONS) for seconds in each]
        return Timing(path.stat().st_size / (time.monotonic() - started), replies)


def _bodies(path: Path, request_size: int) -> Iterator[range]:
    """Each runs on to the end of a line."""
    start, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            end = min(size, file.seek(start + request_size) + len(file.readline()))
            yield range(start, end)
            start = end


def _post(connection: socket.socket, file: int, body: range) -> None:
    connection.sendall(_HEAD % len(body), socket.MSG_MORE)
    while body:
        body = body[os.sendfile(connection.fileno(), file, body.start, len(body)) :]
    reply = b""
    while not reply.rstrip().endswith(b"}") and (more := connection.recv(4096)):
        reply += more
    if not reply.startswith(b"HTTP/1.1 200"):
        raise LoadTestError(f"the collector answered {reply.decode()!r}")
