"""Microsoft's Python SDK, unpatched, against `adxflow local`."""

import io
import json
import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import uuid4

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from azure.kusto.data import DataFormat, KustoClient, KustoConnectionStringBuilder
from azure.kusto.data.exceptions import KustoApiError
from azure.kusto.ingest import (
    ColumnMapping,
    IngestionProperties,
    KustoStreamingIngestClient,
    QueuedIngestClient,
    ReportLevel,
    TransformationMethod,
)
from azure.kusto.ingest.status import KustoIngestStatusQueues
from conftest import LocalCluster

NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)


class Sdk:
    """The SDK's clients, pointed at the table `T` of one database."""

    def __init__(self, engine: KustoClient, queued: QueuedIngestClient) -> None:
        self.engine = engine
        self.queued = queued
        self.status = KustoIngestStatusQueues(queued)

    def rows(self, text: str) -> list[dict[str, Any]]:
        return [row.to_dict() for row in self.engine.execute("Logs", text).primary_results[0]]

    def create(self, columns: str) -> None:
        self.rows(f".create table T ({columns})")

    def ingest(self, data: bytes | Path, data_format: DataFormat, **settings: Any) -> str:
        """Returns the error code from the failure queue, or `Succeeded` from the other."""
        properties = IngestionProperties(
            "Logs", "T", data_format, report_level=ReportLevel.FailuresAndSuccesses, **settings
        )
        if isinstance(data, bytes):
            queued = self.queued.ingest_from_stream(io.BytesIO(data), properties)
        else:
            queued = self.queued.ingest_from_file(str(data), properties)
        [report] = self.status.success.pop(2) + self.status.failure.pop(2)
        assert report.IngestionSourceId == str(queued.source_id)
        return getattr(report, "ErrorCode", "Succeeded")


@pytest.fixture
def sdk(local: LocalCluster) -> Iterator[Sdk]:
    connection = KustoConnectionStringBuilder.with_aad_application_token_authentication(local.url, "any")
    with KustoClient(connection) as engine, QueuedIngestClient(connection) as queued:
        yield Sdk(engine, queued)


def parquet(**columns: pa.Array) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def test_every_type_comes_back_from_json(sdk: Sdk) -> None:
    sdk.create(
        "b:bool, i:int, l:long, r:real, m:decimal, s:string, t:datetime, p:timespan, g:guid, d:dynamic"
    )
    plain = {"b": True, "i": -1, "l": 2**63 - 1, "r": 0.1, "s": 'é\n"', "g": str(uuid4()), "d": {"k": [None]}}
    record = plain | {"m": "1.10", "t": NOON.isoformat(), "p": "1.00:00:02"}

    assert sdk.ingest(json.dumps([record, {}], indent=2).encode(), DataFormat.MULTIJSON) == "Succeeded"
    assert sdk.rows("T | take 5") == [
        plain | {"m": Decimal("1.10"), "t": NOON, "p": timedelta(days=1, seconds=2)},
        dict.fromkeys(record) | {"s": ""},
    ]


def test_csv_goes_by_position(sdk: Sdk) -> None:
    sdk.create("n:long, s:string")
    assert sdk.ingest(b'x,y\r\n1,"a,b"\r\n', DataFormat.CSV, ignore_first_record=True) == "Succeeded"
    assert sdk.rows("T") == [{"n": 1, "s": "a,b"}]


def test_parquet_from_pyarrow_is_converted(sdk: Sdk, local: LocalCluster) -> None:
    sdk.create("n:long, t:datetime, g:guid, m:decimal, user:dynamic, tags:dynamic")
    guid = uuid4()
    file = parquet(
        n=pa.array([7], pa.uint8()),
        t=pa.array([NOON], pa.timestamp("ns", "UTC")),
        g=pa.array([guid.bytes], pa.uuid()),
        m=pa.array([Decimal("-1.25")]),
        user=pa.array([{"name": "a", "ids": [1, 2]}]),
        tags=pa.array([[("k", 0.5)]], pa.map_(pa.string(), pa.float64())),
    )

    assert sdk.ingest(file, DataFormat.PARQUET) == "Succeeded"
    nested = {"user": {"name": "a", "ids": [1, 2]}, "tags": {"k": 0.5}}
    assert sdk.rows("T") == [{"n": 7, "t": NOON, "g": str(guid), "m": Decimal("-1.25")} | nested]
    assert pq.read_table(local.data_dir / "local/logs/T")["t"].to_pylist() == [NOON]


def test_a_blob_large_enough_for_blocks_is_stored_as_sent(
    sdk: Sdk, local: LocalCluster, tmp_path: Path
) -> None:
    sdk.create("n:long")
    rows = 9 << 20
    noise = pa.py_buffer(random.Random(0).randbytes(8 * rows))
    path = tmp_path / "large.parquet"
    path.write_bytes(parquet(n=pa.Array.from_buffers(pa.int64(), rows, [None, noise])))

    assert sdk.ingest(path, DataFormat.PARQUET) == "Succeeded"
    assert sdk.rows("T | count") == [{"Count": rows}]
    [stored] = (local.data_dir / "local/logs/T").glob("*.parquet")
    assert stored.read_bytes() == path.read_bytes()


def test_inline_and_stored_mappings_apply(sdk: Sdk) -> None:
    sdk.create("t:datetime, name:string")
    record = b'{"ms": 1000, "user": {"name": "a"}}'
    inline = [
        ColumnMapping("t", "datetime", "$.ms", TransformationMethod.DATE_TIME_FROM_UNIX_MILLISECONDS),
        ColumnMapping("name", "string", const_value="fixed"),
    ]
    stored = json.dumps([{"Column": "name", "Properties": {"Path": "$.user.name"}}])
    sdk.rows(f".create-or-alter table T ingestion json mapping 'm' '{stored}'")

    assert sdk.ingest(record, DataFormat.JSON, column_mappings=inline) == "Succeeded"
    assert sdk.ingest(record, DataFormat.JSON, ingestion_mapping_reference="m") == "Succeeded"
    second = datetime.fromtimestamp(1, UTC)
    assert sdk.rows("T") == [{"t": second, "name": "fixed"}, {"t": None, "name": "a"}]


@pytest.mark.parametrize(
    ("name", "data_format", "mapping", "rows"),
    [
        ("dataset.csv", DataFormat.CSV, "dataset_csv_mapping.json", 10),
        ("dataset.csv.gz", DataFormat.CSV, "dataset_csv_mapping.json", 10),
        ("dataset.tsv", DataFormat.TSV, "dataset_csv_mapping.json", 10),
        ("dataset.json", DataFormat.JSON, "dataset_mapping.json", 2),
        ("dataset.jsonz.gz", DataFormat.JSON, "dataset_mapping.json", 2),
    ],
)
def test_the_sdks_own_datasets_load(
    sdk: Sdk, shared_data: Path, name: str, data_format: DataFormat, mapping: str, rows: int
) -> None:
    folder = shared_data / "formats/kusto-sdk"
    sdk.create(",".join((folder / "dataset.schema.txt").read_text().split()))
    kind = data_format.ingestion_mapping_kind.value.lower()
    sdk.rows(f".create table T ingestion {kind} mapping 'm' ```{(folder / mapping).read_text()}```")

    assert sdk.ingest(folder / name, data_format, ingestion_mapping_reference="m") == "Succeeded"
    loaded = sdk.rows("T")
    assert [row["rownumber"] for row in loaded] == list(range(rows))
    assert (loaded[1]["xtext"], loaded[1]["xbool"], loaded[1]["xdate"].year) == ("One", True, 2015)


@pytest.mark.parametrize(
    ("data", "data_format", "settings", "code"),
    [
        (b'{"t": 1} {', DataFormat.MULTIJSON, {}, "BadRequest_InvalidBlob"),
        (b"1\n2,3\n", DataFormat.CSV, {}, "Stream_WrongNumberOfFields"),
        (parquet(t=pa.array(["2026-03-01"])), DataFormat.PARQUET, {}, "BadRequest_InvalidBlob"),
        (
            b"{}",
            DataFormat.JSON,
            {"ingestion_mapping_reference": "m"},
            "BadRequest_MappingReferenceWasNotFound",
        ),
    ],
    ids=["multijson", "csv", "parquet", "mapping"],
)
def test_a_failure_is_reported_and_listed(
    sdk: Sdk, data: bytes, data_format: DataFormat, settings: dict[str, Any], code: str
) -> None:
    sdk.create("t:datetime")
    assert sdk.ingest(data, data_format, **settings) == code
    [failure] = sdk.rows(".show ingestion failures")
    assert (failure["Table"], failure["ErrorCode"], failure["FailureKind"]) == ("T", code, "Permanent")
    assert sdk.rows("T | count") == [{"Count": 0}]


def test_a_tagged_blob_is_ingested_once(sdk: Sdk) -> None:
    sdk.create("n:long")
    tags = {"ingest_by_tags": ["x"], "ingest_if_not_exists": ["x"], "drop_by_tags": ["y"]}
    verdicts = [sdk.ingest(b"1", DataFormat.CSV, **tags) for _ in range(2)]
    assert verdicts == ["Succeeded", "Skipped_IngestByTagAlreadyExists"]
    [extent] = sdk.rows(".show table T extents")
    assert sorted(extent["Tags"].split()) == ["drop-by:y", "ingest-by:x"]


def test_streaming_follows_the_tables_policy(sdk: Sdk, local: LocalCluster) -> None:
    sdk.create("n:long")
    properties = IngestionProperties("Logs", "T", DataFormat.MULTIJSON)
    with KustoStreamingIngestClient(local.url) as streaming:
        streaming.ingest_from_stream(io.BytesIO(b'{"n": 1}'), properties)
        sdk.rows(".alter table T policy streamingingestion disable")
        with pytest.raises(KustoApiError, match="policy is disabled"):
            streaming.ingest_from_stream(io.BytesIO(b'{"n": 2}'), properties)
    [failure] = sdk.rows(".show streamingingestion failures")
    assert failure["ErrorCode"] == "BadRequest_StreamingIngestionPolicyNotEnabled"
    assert sdk.rows("T") == [{"n": 1}]


def test_by_default_a_missing_table_is_reported_to_nobody(sdk: Sdk) -> None:
    sdk.queued.ingest_from_stream(io.BytesIO(b"1"), IngestionProperties("Logs", "Missing"))
    assert sdk.status.failure.is_empty()
    assert sdk.rows(".show ingestion failures")[0]["ErrorCode"] == "BadRequest_TableNotExist"


def test_peeking_leaves_a_report_in_its_queue(sdk: Sdk) -> None:
    properties = IngestionProperties("Logs", "Missing", report_level=ReportLevel.FailuresOnly)
    sdk.queued.ingest_from_stream(io.BytesIO(b"1"), properties)
    [peeked], [popped] = sdk.status.failure.peek(1), sdk.status.failure.pop(5)
    assert peeked.OperationId == popped.OperationId
    assert sdk.status.failure.is_empty()


def test_a_streamed_query_and_the_schema_commands_read_back(sdk: Sdk) -> None:
    sdk.create("n:long, ['a b']:string")
    table = next(sdk.engine.execute_streaming_query("Logs", "T | getschema").iter_primary_results())
    assert [(row["ColumnName"], row["ColumnType"]) for row in table] == [("n", "long"), ("a b", "string")]

    [database] = sdk.rows(".show database Logs schema as json")
    [schema] = sdk.rows(".show table T schema as json")
    tables = json.loads(database["DatabaseSchema"])["Databases"]["Logs"]["Tables"]
    assert tables == {"T": json.loads(schema["Schema"])}
    assert sdk.rows(".show version")[0]["ServiceType"] == "Engine"


def test_any_other_query_says_it_is_not_supported(sdk: Sdk) -> None:
    with pytest.raises(KustoApiError, match="not supported here") as raised:
        sdk.rows("T | summarize count() by a")
    assert raised.value.get_api_error().permanent


AVRO_CAUSE = {"type": "record", "name": "Cause", "fields": [{"name": "key", "type": "Key"}]}
AVRO_SCHEMA = {
    "type": "record",
    "name": "logs.Event",
    "fields": [
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}},
        {"name": "level", "type": {"type": "enum", "name": "Level", "symbols": ["low", "high"]}},
        {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": ["float", "Level"]}}},
        {"name": "key", "type": {"type": "fixed", "name": "Key", "size": 2}},
        {"name": "cause", "type": ["null", AVRO_CAUSE]},
    ],
}


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_another_writers_avro_is_read(sdk: Sdk, codec: str) -> None:
    cause = {"key": b"\0\1"}
    event = cause | {"day": date(2024, 5, 1), "price": Decimal("-0.025"), "level": "low", "cause": cause}
    event |= {"tags": {"a": [1.5, "high"], "b": []}}
    file = io.BytesIO()
    fastavro.writer(file, AVRO_SCHEMA, [event] * 50, codec=codec, sync_interval=100)

    sdk.create("day:datetime, price:decimal, level:string, tags:dynamic, key:dynamic, cause:dynamic")
    assert sdk.ingest(file.getvalue()[:-1], DataFormat.AVRO) == "BadRequest_InvalidBlob"
    assert sdk.ingest(file.getvalue(), DataFormat.APACHEAVRO) == "Succeeded"
    stored = event | {"day": datetime(2024, 5, 1, tzinfo=UTC), "key": [0, 1], "cause": {"key": [0, 1]}}
    assert sdk.rows("T | take 99") == [stored] * 50
