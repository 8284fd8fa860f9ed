"""Other products' own clients, pointed at the sources that speak their protocols."""

import json
import logging
import re
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import Request, urlopen

import grpc
import pytest
from elasticsearch import AuthenticationException, Elasticsearch, helpers
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter as HttpExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from program import PATIENCE_SECONDS, Adxflow, Row, read_parquet

TOKEN = "s3cret"
BEARER = {"authorization": f"Bearer {TOKEN}"}
COUNT = 1500
START_SECONDS = 1_767_225_600


@contextmanager
def listening(adxflow: Adxflow, kind: str, *flags: str, **properties: object) -> Iterator[str]:
    """Yields `host:port`. At the end the collector is stopped, so that its rows can be read."""
    source = {
        "name": "in",
        "type": kind,
        "properties": {"listen": "127.0.0.1:0", "token": TOKEN} | properties,
    }
    with adxflow.start("run", "--set", f"sources={json.dumps([source])}", "--out", "out", *flags) as running:
        assert running.process.stderr
        addresses = (re.search(r"listening on https?://([\d.:]+)", line) for line in running.process.stderr)
        yield next(filter(None, addresses))[1]
        running.process.terminate()
        running.finish()


def rows(adxflow: Adxflow) -> list[Row]:
    return read_parquet(sorted(adxflow.folder.glob("out/events/*.parquet"))).to_pylist()


@pytest.mark.parametrize("is_compressed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_opentelemetry_sdk(
    adxflow: Adxflow, transport: str, is_compressed: bool, caplog: pytest.LogCaptureFixture
) -> None:
    attributes = {"ok": True, "low": -(2**63), "ratio": 0.1, "tags": ["a", 'b"'], "nan": float("nan")}
    with listening(adxflow, "otlp", "--schema", "OTELLogs") as address:
        if transport == "http":
            compression = Compression.Gzip if is_compressed else Compression.NoCompression
            exporter = HttpExporter(f"http://{address}/v1/logs", headers=BEARER, compression=compression)
        else:
            compression = grpc.Compression.Gzip if is_compressed else grpc.Compression.NoCompression
            exporter = GrpcExporter(f"http://{address}", headers=BEARER, compression=compression)
        provider = LoggerProvider(Resource({"service.name": "shop"}))
        provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
        logger = provider.get_logger("checkout", "1.2")
        with TracerProvider().get_tracer("test").start_as_current_span("pay") as span:
            for n in range(COUNT):
                logger.emit(
                    timestamp=(START_SECONDS + n) * 10**9,
                    observed_timestamp=START_SECONDS * 10**9,
                    severity_number=SeverityNumber.WARN,
                    severity_text="WARN",
                    body={"n": n, "text": "café\n"},
                    attributes=attributes,
                )
        provider.shutdown()
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]

    found, context = rows(adxflow), span.get_span_context()
    for row in found:
        row.update({name: json.loads(row[name]) for name in ("Body", "ResourceAttributes", "LogsAttributes")})
    assert found == [
        {
            "Timestamp": datetime.fromtimestamp(START_SECONDS + n, UTC),
            "ObservedTimestamp": datetime.fromtimestamp(START_SECONDS, UTC),
            "TraceID": f"{context.trace_id:032x}",
            "SpanID": f"{context.span_id:016x}",
            "SeverityText": "WARN",
            "SeverityNumber": 13,
            "Body": {"n": n, "text": "café\n"},
            "ResourceAttributes": {"service.name": "shop"},
            "LogsAttributes": attributes | {"nan": "NaN", "scope.name": "checkout", "scope.version": "1.2"},
        }
        for n in range(COUNT)
    ]


def test_grpc_statuses(adxflow: Adxflow) -> None:
    export, metadata = "/opentelemetry.proto.collector.logs.v1.LogsService/Export", list(BEARER.items())
    with (
        listening(adxflow, "otlp", "--schema", "n:long") as address,
        grpc.insecure_channel(address) as channel,
    ):
        for path, body, shown, code in [
            (export, b"", [], grpc.StatusCode.UNAUTHENTICATED),
            (export, b"\x0a\x05", metadata, grpc.StatusCode.INVALID_ARGUMENT),
            (export, bytes(65 << 20), metadata, grpc.StatusCode.RESOURCE_EXHAUSTED),
            (export.replace("Logs", "Trace"), b"", metadata, grpc.StatusCode.UNIMPLEMENTED),
        ]:
            with pytest.raises(grpc.RpcError) as raised:
                channel.unary_unary(path)(body, metadata=shown)
            assert raised.value.code() == code
        request = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [{}, {}]}]}])
        reply = LogsServiceStub(channel).Export(request, metadata=metadata)
    assert reply.partial_success.rejected_log_records == len(adxflow.dead_letters()) == 2


def test_otlp_over_tls_with_a_client_certificate(adxflow: Adxflow) -> None:
    cert, key = adxflow.folder / "cert.pem", adxflow.folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    command = ["openssl", *request.split(), *extensions.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, capture_output=True, check=True)
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [{}]}]}])

    def export(address: str, *identity: bytes) -> None:
        credentials = grpc.ssl_channel_credentials(cert.read_bytes(), *identity)
        with grpc.secure_channel(address, credentials) as channel:
            LogsServiceStub(channel).Export(logs, metadata=list(BEARER.items()))

    tls = {"cert": str(cert), "key": str(key), "client_ca": str(cert)}
    with listening(adxflow, "otlp", "--schema", "OTELLogs", tls=tls) as address:
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            export(address)
        export(address, key.read_bytes(), cert.read_bytes())
        context = ssl.create_default_context(cafile=cert)
        context.load_cert_chain(cert, key)
        headers = BEARER | {"content-type": "application/x-protobuf"}
        urlopen(
            Request(f"https://{address}/v1/logs", logs.SerializeToString(), headers), context=context
        ).close()
    assert len(rows(adxflow)) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"basic_auth": ("elastic", TOKEN)},
        {"api_key": TOKEN},
        {"api_key": ("id", TOKEN), "http_compress": True},
    ],
    ids=["password", "key", "pair and gzip"],
)
def test_elasticsearch_client(adxflow: Adxflow, options: Row) -> None:
    documents = [{"n": n, "text": "café\n☕"} for n in range(COUNT)]
    with listening(adxflow, "elasticsearch") as address:
        with pytest.raises(AuthenticationException):
            Elasticsearch(f"http://{address}", api_key="wrong").info()
        client = Elasticsearch(f"http://{address}", **options)
        assert client.ping()
        assert client.info()["version"]["number"] == "8.19.0"
        actions = [{"_index": "logs-app", "_source": document} for document in documents]
        actions.insert(1, {"_op_type": "delete", "_index": "logs-app", "_id": "1"})
        indexed, errors = helpers.bulk(client, actions, raise_on_error=False)
    assert (indexed, [error["delete"]["status"] for error in errors]) == (COUNT, [400])
    found = rows(adxflow)
    assert all(row.pop("Timestamp") for row in found)
    assert found == documents


def test_splunk_logging(adxflow: Adxflow) -> None:
    schema = "_time:datetime,host:string,sourcetype:string,severity:string,MessageN:long,MessageText:string"

    def send(address: str, token: str) -> Row:
        command = ["node", Path(__file__).with_name("send_to_hec.js"), f"http://{address}", token, str(COUNT)]
        return json.loads(
            subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS, check=True).stdout
        )

    with listening(adxflow, "splunk_hec", "--schema", schema) as address:
        assert send(address, "wrong") == {"text": "Invalid token", "code": 4}
        assert send(address, TOKEN) == {"text": "Success", "code": 0}
    assert [tuple(row.values()) for row in rows(adxflow)] == [
        (datetime.fromtimestamp(START_SECONDS + n + 0.5, UTC), "web-1", "shop", "warn", n, "café\n☕")
        for n in range(COUNT)
    ]
