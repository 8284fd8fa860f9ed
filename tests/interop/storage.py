"""Azurite, and the service's side of queued ingestion played on it with Microsoft's storage SDK."""

import json
import os
import re
import subprocess
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import uuid4

from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
from azure.data.tables import TableClient, generate_table_sas
from azure.storage.blob import BlobClient, ContainerClient, generate_container_sas
from azure.storage.queue import QueueClient, generate_queue_sas
from management import Resources
from program import PATIENCE_SECONDS

ACCOUNT = "interop"
KEY = b64encode(os.urandom(32)).decode()
_SERVICES = ("blob", "queue", "table")


@contextmanager
def azurite(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the account's URL for each service."""
    command = ["azurite", "--disableTelemetry", "--inMemoryPersistence", "--silent"]
    for service in _SERVICES:
        command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", "0"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            pattern = re.compile(r"(\w+) service is successfully listening at (\S+)")
            urls = {}
            for found in filter(None, map(pattern.search, process.stdout)):
                urls[found[1].lower()] = f"{found[2]}/{ACCOUNT}"
                if len(urls) == len(_SERVICES):
                    break
            assert len(urls) == len(_SERVICES), "Azurite ended before it listened"
            yield urls
        finally:
            process.kill()


@dataclass(frozen=True)
class Ingestion:
    """A queue message. Like the service, it reaches the blob and the status row by the message's own URLs."""

    message: dict[str, Any]

    @property
    def blob(self) -> BlobClient:
        return BlobClient.from_blob_url(self.message["BlobPath"])

    def status_row(self) -> dict[str, Any]:
        place = self.message["IngestionStatusInTable"]
        return self._status_table().get_entity(place["PartitionKey"], place["RowKey"])

    def report(self, **fields: str | bool) -> None:
        self._status_table().update_entity(self.status_row() | {"UpdatedOn": datetime.now(UTC)} | fields)

    def _status_table(self) -> TableClient:
        address, _, sas = self.message["IngestionStatusInTable"]["TableConnectionString"].partition("?")
        return TableClient.from_table_url(address, credential=AzureSasCredential(sas))


class Storage:
    """A new container, ingestion queue, status table and pair of status queues."""

    def __init__(self, urls: dict[str, str]) -> None:
        self._urls = urls
        self._name = f"x{uuid4().hex}"
        self._credential = AzureNamedKeyCredential(ACCOUNT, KEY)
        ContainerClient(urls["blob"], self._name, self._credential).create_container()
        TableClient(urls["table"], self._name, credential=self._credential).create_table()
        self._queue = QueueClient(urls["queue"], self._name, self._credential)
        self.successes = QueueClient(urls["queue"], f"{self._name}-successes", self._credential)
        self.failures = QueueClient(urls["queue"], f"{self._name}-failures", self._credential)
        for queue in (self._queue, self.successes, self.failures):
            queue.create_queue()

    def resources(self, lifetime: timedelta = timedelta(hours=1)) -> Resources:
        name, expiry = self._name, datetime.now(UTC) + lifetime
        container = generate_container_sas(ACCOUNT, name, KEY, permission="rw", expiry=expiry)
        queue = generate_queue_sas(ACCOUNT, name, KEY, permission="a", expiry=expiry)
        table = generate_table_sas(self._credential, name, permission="raud", expiry=expiry)

        def status_queue(queue: QueueClient) -> str:
            sas = generate_queue_sas(ACCOUNT, queue.queue_name, KEY, permission="rp", expiry=expiry)
            return f"{queue.url}?{sas}"

        return {
            "SuccessfulIngestionsQueue": status_queue(self.successes),
            "FailedIngestionsQueue": status_queue(self.failures),
            "TempStorage": f"{self._urls['blob']}/{name}?{container}",
            "SecuredReadyForAggregationQueue": f"{self._urls['queue']}/{name}?{queue}",
            "IngestionsStatusTable": f"{self._urls['table']}/{name}?{table}",
        }

    def receive(self) -> Ingestion:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (message := self._queue.receive_message()) is None:
            assert time.monotonic() < deadline, "no message was queued"
            time.sleep(0.02)
        self._queue.delete_message(message)
        return Ingestion(json.loads(b64decode(message.content, validate=True)))

    def is_queue_empty(self) -> bool:
        return not self._queue.peek_messages()
