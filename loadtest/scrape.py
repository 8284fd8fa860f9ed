"""Reads a collector's metrics, and holds them to the equations of docs/monitoring.md."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection

from loadtest import LoadTestError
from loadtest.sender import HOST

_SAMPLE = re.compile(r"^adxflow_(\w+)(\{.*\})? (\S+)$", re.MULTILINE)
_EVENT_FATES = ("parsed", "filtered", "dead_lettered", "dropped")
_ROW_FATES = ("confirmed", "unconfirmed", "skipped", "refused", "reread")


@dataclass(frozen=True)
class Scrape:
    # Each is a name, its labels and a value.
    samples: list[tuple[str, str, str]]

    def sum(self, name: str, labels: str = "") -> int:
        """Of the series whose labels contain `labels`."""
        return sum(int(value) for own, its, value in self.samples if own == name and labels in its)

    def require_balance(self) -> None:
        for labels in self._labels("events_received_total"):
            if self._totals("events", ["received"], labels) != self._totals("events", _EVENT_FATES, labels):
                raise LoadTestError(f"the events of {{{labels}}} do not add up")
        for labels in self._labels("rows_queued_total"):
            settled, waiting = self._totals("rows", _ROW_FATES, labels), self.sum("queue_rows", labels)
            if self._totals("rows", ["queued", "recovered"], labels) != settled + waiting:
                raise LoadTestError(f"the rows of {{{labels}}} do not add up")

    def _labels(self, name: str) -> list[str]:
        return [labels.strip("{}") for own, labels, _ in self.samples if own == name]

    def _totals(self, unit: str, names: Iterable[str], labels: str) -> int:
        return sum(self.sum(f"{unit}_{name}_total", labels) for name in names)


def try_scrape(port: int) -> Scrape | None:
    """None while the collector is starting, and once it has gone."""
    try:
        with closing(HTTPConnection(HOST, port)) as connection:
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            text = response.read().decode()
    except OSError:
        return None
    return Scrape(_SAMPLE.findall(text)) if response.status == HTTPStatus.OK else None


def scrape(port: int) -> Scrape:
    if not (metrics := try_scrape(port)):
        raise LoadTestError("the collector gave no metrics")
    metrics.require_balance()
    return metrics
