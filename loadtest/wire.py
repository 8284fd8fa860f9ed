"""JSON lines as the request bodies of each protocol."""

import json
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from loadtest.matching import Record
from loadtest.sender import JSON_LINES

_START_NANOSECONDS = 1_772_438_400_000_000_000
_NANOSECONDS_APART = 200_123
_ENVELOPE = b'{"time":%.3f,"host":"web-1","source":"api","sourcetype":"access","event":%b}'
_RESOURCE = {"service.name": "api", "host.name": "web-1"}
# The numbers of OTLP's fields, by their names in JSON. No name that is used here has two.
_FIELD_NUMBERS = {
    "resourceLogs": 1, "resource": 1, "scopeLogs": 2, "scope": 1, "name": 1, "logRecords": 2,
    "timeUnixNano": 1, "observedTimeUnixNano": 11, "severityText": 3, "body": 5,
    "key": 1, "value": 2, "stringValue": 1, "intValue": 3, "doubleValue": 4,
}  # fmt: skip


@dataclass(frozen=True)
class Protocol:
    name: str
    source_type: str
    path: str
    content_type: str
    encode: Callable[[Sequence[bytes]], bytes]
    # Events per CPU-second.
    target: int
    # The table, where `{}` stands for the columns of the input.
    schema: str = "{}"


def _hec(lines: Sequence[bytes]) -> bytes:
    return b"".join(_ENVELOPE % (_time(index) / 1e9, line.rstrip()) for index, line in enumerate(lines))


def _bulk(lines: Sequence[bytes]) -> bytes:
    return b"".join(b'{"create":{"_index":"events"}}\n' + line for line in lines)


def _time(index: int) -> int:
    return _START_NANOSECONDS + index * _NANOSECONDS_APART


def _otlp(lines: Sequence[bytes]) -> Record:
    """`message` is the body, `level` the severity, and any other field but the time an attribute."""

    def record(index: int, fields: Record) -> Record:
        fields.pop("timestamp", None)
        return {
            "timeUnixNano": _time(index),
            "observedTimeUnixNano": _time(index + 1),
            "severityText": fields.pop("level", ""),
            "body": _any_value(fields.pop("message", "")),
            "attributes": _attributes(fields),
        }

    records = [record(index, json.loads(line)) for index, line in enumerate(lines)]
    scope = {"scope": {"name": "access"}, "logRecords": records}
    return {"resourceLogs": [{"resource": {"attributes": _attributes(_RESOURCE)}, "scopeLogs": [scope]}]}


def _attributes(fields: Record) -> list[Record]:
    return [{"key": key, "value": _any_value(value)} for key, value in fields.items()]


def _any_value(value: object) -> Record:
    kind = {int: "intValue", float: "doubleValue"}.get(type(value))
    return {kind: value} if kind else {"stringValue": str(value)}


def _protobuf(message: Record) -> bytes:
    encoded = b""
    for name, value in message.items():
        # A resource's attributes are its only field.
        number = (1 if len(message) == 1 else 6) if name == "attributes" else _FIELD_NUMBERS[name]
        if isinstance(value, list):
            encoded += b"".join([_field(number, name, item) for item in value])
        else:
            encoded += _field(number, name, value)
    return encoded


def _field(number: int, name: str, value: Any) -> bytes:
    if isinstance(value, dict | str):
        content = value.encode() if isinstance(value, str) else _protobuf(value)
        return _varint(number << 3 | 2) + _varint(len(content)) + content
    if name == "intValue":
        return _varint(number << 3) + _varint(value % 2**64)
    return _varint(number << 3 | 1) + struct.pack("<d" if name == "doubleValue" else "<Q", value)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _otlp_protobuf(lines: Sequence[bytes]) -> bytes:
    return _protobuf(_otlp(lines))


def _otlp_json(lines: Sequence[bytes]) -> bytes:
    return json.dumps(_otlp(lines), separators=(",", ":")).encode()


_JSON = "application/json"
_HEC_SCHEMA = "{},time:datetime,host:string,source:string,sourcetype:string"
_EXPORT = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
GRPC = Protocol("OTLP, gRPC", "otlp", _EXPORT, "application/grpc", _otlp_protobuf, 500_000, "OTELLogs")
PROTOCOLS = (
    Protocol("HTTP, JSON lines", "http", "/", JSON_LINES, b"".join, 800_000),
    Protocol("Splunk HEC", "splunk_hec", "/services/collector/event", _JSON, _hec, 800_000, _HEC_SCHEMA),
    Protocol("Elasticsearch `_bulk`", "elasticsearch", "/_bulk", JSON_LINES, _bulk, 800_000),
    Protocol(
        "OTLP, protobuf", "otlp", "/v1/logs", "application/x-protobuf", _otlp_protobuf, 500_000, "OTELLogs"
    ),
    Protocol("OTLP, JSON", "otlp", "/v1/logs", _JSON, _otlp_json, 500_000, "OTELLogs"),
    GRPC,
)
