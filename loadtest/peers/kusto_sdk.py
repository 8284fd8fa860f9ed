"""Queues a folder's files with Microsoft's Python SDK: `URL FOLDER SECONDS_FILE`."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from azure.kusto.data import DataFormat
from azure.kusto.ingest import IngestionProperties, QueuedIngestClient

THREADS = 4


def main(url: str, folder: str, seconds_file: str) -> None:
    started = time.perf_counter()
    client, properties = QueuedIngestClient(url), IngestionProperties("logs", "T", DataFormat.CSV)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda path: client.ingest_from_file(str(path), properties), Path(folder).iterdir()))
    Path(seconds_file).write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
