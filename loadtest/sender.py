"""Posts a file to a collector on this host, with a bounded number of requests in flight."""

import json
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Lock

from loadtest import LoadTestError
from loadtest.process import MeasuredProcess, Usage
from loadtest.units import MB

HOST = "127.0.0.1"
CONNECTIONS = 4
REQUEST_SIZE = 4 * MB
REFUSALS = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
JSON_LINES = "application/x-ndjson"
_PATIENCE_SECONDS = 60

# Posts a file to a port.
Poster = Callable[[Path, int], object]


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that refuses connections until a server listens on it, and that the system gives nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def wait_until_listening(port: int, require_running: Callable[[], None]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        require_running()
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.005)
    raise LoadTestError(f"the collector did not listen within {_PATIENCE_SECONDS} s")


def post_and_stop(collector: MeasuredProcess, poster: Poster, path: Path, port: int) -> Usage:
    wait_until_listening(port, collector.require_running)
    try:
        poster(path, port)
    finally:
        # If the collector has died, its log says more than the failed request.
        collector.require_running()
    collector.interrupt()
    return collector.wait()


def post_file(path: Path, port: int) -> int:
    """Returns the number of records that the collector accepted."""
    lock = Lock()
    with path.open("rb") as file, ThreadPoolExecutor(CONNECTIONS) as pool:

        def next_body() -> bytes:
            with lock:
                return file.read(REQUEST_SIZE) + file.readline()

        senders = [pool.submit(post_all, iter(next_body, b""), port) for _ in range(CONNECTIONS)]
        return sum(json.loads(reply)["accepted"] for sender in senders for reply in sender.result())


def post_all(
    bodies: Iterable[bytes], port: int, path: str = "/", content_type: str = JSON_LINES
) -> list[str]:
    """Posts one after another on one connection, and returns the replies."""
    with closing(HTTPConnection(HOST, port, timeout=_PATIENCE_SECONDS)) as connection:
        try:
            return [post(connection, body, path, content_type) for body in bodies]
        except (OSError, HTTPException) as error:
            raise LoadTestError(f"a request to the collector failed: {error!r}") from error


def post(connection: HTTPConnection, body: bytes, path: str = "/", content_type: str = JSON_LINES) -> str:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        # A refusal comes before the body is read, and may close the connection. The reply still tells why.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request("POST", path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        reply = response.read().decode()
        if response.status == HTTPStatus.OK:
            return reply
        if response.status not in REFUSALS:
            raise LoadTestError(f"the collector answered {response.status}: {reply}")
        connection.close()
        time.sleep(float(response.getheader("Retry-After", "1")))
    raise LoadTestError(f"the collector refused a request for {_PATIENCE_SECONDS} s")
