"""Gives `adxflow local` the service's bad days."""

import json
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from enum import StrEnum
from http import HTTPStatus
from http.client import HTTPConnection
from itertools import cycle
from random import Random

from loadtest import LoadTestError
from loadtest.sender import HOST

ENDLESS_BACKLOG = {"lag": "1h"}
_LONGEST_DAY_SECONDS = 1.5


class BadDay(StrEnum):
    BACKLOG = "backlogs, each with a change of status table"
    RETRIES = "spells of retries"
    POLICY = "failing update policies"


def set_faults(port: int, faults: Mapping[str, object]) -> None:
    _call(port, "PUT", "/faults", faults)


def rotate(port: int) -> None:
    _call(port, "POST", "/rotate", {})


def _call(port: int, method: str, path: str, body: Mapping[str, object]) -> None:
    with closing(HTTPConnection(HOST, port)) as cluster:
        cluster.request(method, path, json.dumps(body))
        if (status := cluster.getresponse().status) != HTTPStatus.NO_CONTENT:
            raise LoadTestError(f"the cluster answered {method} {path} with {status}")


class BadDays:
    """Passes one after the other, with a good day between, and counts them in `days`."""

    def __init__(self, port: int, rng: Random, days: Counter[BadDay]) -> None:
        self._port = port
        self._rng = Random(rng.random())
        self._days = days
        self._is_calm = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._pass_days, daemon=True)

    def __enter__(self) -> "BadDays":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.calm()

    def calm(self) -> None:
        """No more faults."""
        self._is_calm.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    def _pass_days(self) -> None:
        days = cycle(self._rng.sample(list(BadDay), len(BadDay)))
        try:
            while not self._is_calm.is_set():
                self._pass_day(next(days))
                set_faults(self._port, {})
                self._is_calm.wait(self._rng.uniform(_LONGEST_DAY_SECONDS / 2, _LONGEST_DAY_SECONDS))
        except (OSError, LoadTestError) as failure:
            self._failure = failure

    def _pass_day(self, day: BadDay) -> None:
        self._days[day] += 1
        faults: Mapping[BadDay, Mapping[str, object]] = {
            BadDay.BACKLOG: ENDLESS_BACKLOG,
            BadDay.RETRIES: {"retries": self._rng.randint(1, 5), "lag": "100ms"},
            BadDay.POLICY: {"update_policy": self._rng.choice(["transient", "permanent"])},
        }
        set_faults(self._port, faults[day])
        self._is_calm.wait(self._rng.uniform(0, _LONGEST_DAY_SECONDS))
        if day is BadDay.BACKLOG:
            rotate(self._port)
