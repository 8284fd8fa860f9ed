"""An HTTP proxy on loopback that fails as a cluster and the way to it do."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from enum import StrEnum
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, parse_headers
from io import BufferedReader
from random import Random

from loadtest.sender import HOST

_LONGEST_DELAY_SECONDS = 0.3
_MEAN_UP_SECONDS = 5
_OUTAGE_SECONDS = (0.05, 0.2, 1, 4)
_ACCEPT_SECONDS = 0.05


class Fault(StrEnum):
    BUSY = "503s"
    LOST_REQUEST = "lost requests"
    LOST_REPLY = "lost replies"
    DELAY = "delays"
    OUTAGE = "outages"


_ODDS = {None: 92, Fault.BUSY: 2, Fault.LOST_REQUEST: 1, Fault.LOST_REPLY: 2, Fault.DELAY: 3}


class FlakyProxy:
    """Counts its faults in `faults`. In an outage it refuses connections and drops the open ones.

    The cluster builds its storage URLs from the `Host` header, so uploads and polls come this way too.
    """

    def __init__(
        self,
        port: int,
        cluster_port: int,
        rng: Random,
        faults: Counter[Fault],
        observe: Callable[[str, bytes], None] | None = None,
    ) -> None:
        """`observe` is shown the target and the body of each request that is passed on."""
        self._observe = observe
        self._port = port
        self._cluster_port = cluster_port
        self._request_rng, self._outage_rng = Random(rng.random()), Random(rng.random())
        self._faults = faults
        self._lock = threading.Lock()
        self._is_calm = threading.Event()
        self._is_down = self._is_closed = False
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> "FlakyProxy":
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self.calm()
        self._listener.join()

    def calm(self) -> None:
        """No more faults."""
        self._is_calm.set()

    def _listen(self) -> None:
        while not self._is_closed:
            up_until = time.monotonic() + self._outage_rng.expovariate(1 / _MEAN_UP_SECONDS)
            with socket.create_server((HOST, self._port)) as server:
                server.settimeout(_ACCEPT_SECONDS)
                while not self._is_closed and (self._is_calm.is_set() or time.monotonic() < up_until):
                    with suppress(TimeoutError):
                        threading.Thread(target=self._serve, args=[server.accept()[0]], daemon=True).start()
            self._faults[Fault.OUTAGE] += not self._is_closed
            self._is_down = True
            self._is_calm.wait(self._outage_rng.choice(_OUTAGE_SECONDS))
            self._is_down = False

    def _serve(self, client: socket.socket) -> None:
        with client, client.makefile("rb") as requests, suppress(OSError, HTTPException):
            while self._relay(requests, client):
                pass

    def _relay(self, requests: BufferedReader, client: socket.socket) -> bool:
        """Returns whether the connection stays open."""
        request_line = requests.readline().decode()
        headers = parse_headers(requests)
        length = int(headers.get("Content-Length", 0))
        body = requests.read(length)
        if not request_line.endswith("\n") or len(body) < length or self._is_down:
            return False
        fault = self._next_fault()
        if fault is Fault.LOST_REQUEST:
            return False
        if fault is Fault.BUSY:
            client.sendall(_reply(HTTPStatus.SERVICE_UNAVAILABLE, [], b""))
            return True
        if fault is Fault.DELAY:
            time.sleep(self._request_rng.uniform(0, _LONGEST_DELAY_SECONDS))
        method, target, _ = request_line.split()
        if self._observe:
            self._observe(target, body)
        with closing(HTTPConnection(HOST, self._cluster_port)) as cluster:
            cluster.request(method, target, body, dict(headers))
            response = cluster.getresponse()
            reply = _reply(HTTPStatus(response.status), response.getheaders(), response.read())
        if fault is Fault.LOST_REPLY or self._is_down:
            return False
        client.sendall(reply)
        return True

    def _next_fault(self) -> Fault | None:
        if self._is_calm.is_set():
            return None
        with self._lock:
            [fault] = self._request_rng.choices(list(_ODDS), list(_ODDS.values()))
            if fault:
                self._faults[fault] += 1
        return fault


def _reply(status: HTTPStatus, headers: list[tuple[str, str]], body: bytes) -> bytes:
    framing = ("content-length", "transfer-encoding")
    kept = (f"{name}: {value}" for name, value in headers if name.lower() not in framing)
    lines = [f"HTTP/1.1 {status.value} {status.phrase}", *kept, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body
