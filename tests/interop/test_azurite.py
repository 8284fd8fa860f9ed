"""The uploader against Azurite, which checks signatures and wire formats as Azure Storage does."""

import io
import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from random import Random
from uuid import uuid4

import pyarrow.parquet as pq
import pytest
from management import IDENTITY_TOKEN, Management
from program import Adxflow, Printed, Row
from storage import Ingestion, Storage, azurite

TABLE = "web events"
RECORDS = [{"n": n, "text": f"évent {n}"} for n in range(3)]
# The one signature that may be stored, and only in the manifest. No other kind has `tn`.
STATUS_TABLE = re.compile(rb'"table":"[^"]*[?&]tn=[^"]*"')


@pytest.fixture(scope="module")
def account(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    with azurite(tmp_path_factory.mktemp("azurite")) as urls:
        yield urls


@pytest.fixture
def storage(account: dict[str, str], management: Management) -> Storage:
    storage = Storage(account)
    management.tables = {TABLE: {"n": "long", "text": "string"}}
    management.resources = [storage.resources()]
    return storage


@pytest.fixture
def target(management: Management) -> list[str]:
    return ["--endpoint", management.url, "--database", "Logs", "--table", TABLE, "--verbose"]


def rows_in(ingestion: Ingestion) -> list[Row]:
    return pq.read_table(io.BytesIO(ingestion.blob.download_blob().readall())).to_pylist()


def stored_blobs(adxflow: Adxflow) -> list[Path]:
    return list(adxflow.data_dir.rglob("*.parquet"))


def assert_no_secret(adxflow: Adxflow, *printed: Printed) -> None:
    texts = {"output": "".join(output.text for output in printed).encode()}
    for path in filter(Path.is_file, adxflow.data_dir.rglob("*")):
        # A run that is still going may remove it.
        with suppress(FileNotFoundError):
            texts[str(path)] = path.read_bytes()
            if path.name.startswith("manifest.log"):
                assert path.stat().st_mode & 0o077 == 0
                texts[str(path)] = STATUS_TABLE.sub(b"", texts[str(path)])
    assert len(texts) > 1
    for secret in (b"sig=", b"sig%3D", IDENTITY_TOKEN.encode()):
        assert [place for place, text in texts.items() if secret in text] == []


def test_a_small_blob_is_kept_until_its_row_says_it_succeeded(
    adxflow: Adxflow, storage: Storage, target: list[str]
) -> None:
    with adxflow.start("run", adxflow.write_input(RECORDS), *target) as running:
        ingestion = storage.receive()
        assert rows_in(ingestion) == RECORDS
        assert len(stored_blobs(adxflow)) == 1
        assert_no_secret(adxflow)
        row = ingestion.status_row()
        ingestion.report(Status="Succeeded")
        printed = running.finish()

    message = ingestion.message
    assert (message["DatabaseName"], message["TableName"]) == ("Logs", TABLE)
    assert (message["ReportLevel"], message["ReportMethod"]) == (2, 1)
    assert message["AdditionalProperties"] == {"authorizationContext": IDENTITY_TOKEN, "format": "parquet"}
    assert (row["Status"], row["IngestionSourceId"]) == ("Pending", message["Id"])
    assert row["IngestionSourcePath"] == message["BlobPath"].partition("?")[0]
    assert "3 rows delivered" in printed.stdout
    assert stored_blobs(adxflow) == []
    assert storage.is_queue_empty()
    assert_no_secret(adxflow, printed)


def test_a_large_blob_goes_in_blocks(adxflow: Adxflow, storage: Storage, target: list[str]) -> None:
    rng = Random(0)
    records = [{"n": n, "text": b64encode(rng.randbytes(9_000)).decode()} for n in range(2_000)]
    parts = "--set=targets.0.properties.parallel_parts=2"
    with adxflow.start("run", adxflow.write_input(records), *target, parts) as running:
        ingestion = storage.receive()
        ingestion.report(Status="Succeeded")
        running.finish()

    committed, uncommitted = ingestion.blob.get_block_list("all")
    assert (len(committed), uncommitted) == (2, [])
    assert rows_in(ingestion) == records
    assert ingestion.message["RawDataSize"] == pytest.approx(12_000 * len(records), rel=0.01)


def test_a_permanent_failure_is_a_dead_letter_with_the_services_code(
    adxflow: Adxflow, storage: Storage, target: list[str]
) -> None:
    code = "Stream_DynamicPropertyBagTooLarge"
    with adxflow.start("run", adxflow.write_input(RECORDS), *target) as running:
        ingestion = storage.receive()
        ingestion.report(
            Status="Failed",
            FailureStatus="Permanent",
            ErrorCode=code,
            Details=f"Failed to ingest '{ingestion.message['BlobPath']}'",
            OriginatesFromUpdatePolicy=False,
        )
        printed = running.finish(exits=3)

    listed = adxflow.run("queue", "dead")
    [letter] = listed.json_lines()
    assert code in letter["reason"]
    assert not letter["delivered"]
    assert pq.read_table(adxflow.folder / letter["origin"]).to_pylist() == RECORDS
    assert storage.is_queue_empty()
    assert_no_secret(adxflow, printed, listed)


def test_a_transient_failure_sends_the_blob_again_under_a_new_row(
    adxflow: Adxflow, storage: Storage, target: list[str]
) -> None:
    with adxflow.start("run", adxflow.write_input(RECORDS), *target) as running:
        first = storage.receive()
        first.report(Status="Failed", FailureStatus="Transient", ErrorCode="General_ThrottledIngestion")
        second = storage.receive()
        assert second.status_row()["Status"] == "Pending"
        second.report(Status="Succeeded")
        running.finish()

    assert second.message["Id"] == first.message["Id"]
    assert first.status_row()["Status"] == "Failed"
    assert rows_in(second) == RECORDS


@pytest.mark.parametrize("others", [1, 40])
def test_a_status_queue_loses_only_the_report_on_our_blob(
    adxflow: Adxflow, storage: Storage, target: list[str], others: int
) -> None:
    def report_success(source_id: str) -> None:
        report = {"IngestionSourceId": source_id, "SucceededOn": "2026-03-01T10:05:01.1234567Z"}
        storage.successes.send_message(b64encode(json.dumps(report).encode()).decode())

    method = "--set=targets.0.properties.report_method=queue"
    with adxflow.start("run", adxflow.write_input(RECORDS), *target, method) as running:
        message = storage.receive().message
        for _ in range(others):
            report_success(str(uuid4()))
        report_success(message["Id"])
        printed = running.finish()

    assert (message["ReportMethod"], "IngestionStatusInTable" in message) == (0, False)
    assert "3 rows delivered" in printed.stdout
    assert storage.successes.get_queue_properties().approximate_message_count == others
    assert_no_secret(adxflow, printed)


def test_an_expired_signature_is_renewed(
    adxflow: Adxflow, storage: Storage, management: Management, target: list[str]
) -> None:
    management.resources.insert(0, storage.resources(lifetime=timedelta(hours=-1)))
    with adxflow.start("run", adxflow.write_input(RECORDS), *target) as running:
        ingestion = storage.receive()
        ingestion.report(Status="Succeeded")
        printed = running.finish()

    assert rows_in(ingestion) == RECORDS
    assert "403" in printed.stderr
    assert_no_secret(adxflow, printed)


def test_after_a_kill_the_next_run_reads_the_verdict_and_sends_nothing(
    adxflow: Adxflow, storage: Storage, target: list[str]
) -> None:
    command = ["run", adxflow.write_input(RECORDS), *target]
    with adxflow.start(*command):
        ingestion = storage.receive()
    assert_no_secret(adxflow)
    ingestion.report(Status="Succeeded")

    assert "3 rows delivered" in adxflow.run(*command).stdout
    assert storage.is_queue_empty()
    assert stored_blobs(adxflow) == []
