"""A stand-in for a cluster's management endpoint, which keeps its commands and refuses streams."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any
from uuid import uuid4

IDENTITY_TOKEN = "identity-token-of-the-stand-in"
PRINCIPAL = "aadapp=11111111-2222-3333-4444-555555555555;66666666-7777-8888-9999-000000000000"

# Storage URLs, by their `ResourceTypeName`.
Resources = dict[str, str]


class Management(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commands: list[str] = []
        self.service_type = "DataManagement"
        # The type of each column of each table.
        self.tables: dict[str, dict[str, str]] = {}
        # Handed out in turn, and the last for ever.
        self.resources: list[Resources] = [{}]
        # How the commands start that the caller has no role for.
        self.denied: tuple[str, ...] = ()

    def answer(self, database: str, command: str) -> tuple[HTTPStatus, dict[str, Any]]:
        self.commands.append(command)
        if command.startswith(self.denied):
            return _error(HTTPStatus.FORBIDDEN, f"Principal '{PRINCIPAL}' is not authorized")
        match command.split():
            case [".get", "ingestion", "resources"]:
                resources = self.resources.pop(0) if len(self.resources) > 1 else self.resources[0]
                return _result(ResourceTypeName=list(resources), StorageRoot=list(resources.values()))
            case [".get", "kusto", "identity", "token"]:
                return _result(AuthorizationContext=[IDENTITY_TOKEN])
            case [".show", "table", *_, "ingestion", "mappings"]:
                return _result(Name=[], Kind=[], Mapping=[])
            case [".show", "version"]:
                return _result(ServiceType=[self.service_type])
            case [".ingest", *_]:
                return _result(OperationId=[str(uuid4())])
            case [".show", "operations", _]:
                return _result(State=["Completed"])
            case [".show", *_, "policy", _]:
                return _result(Policy=["null"])
            case [".show", "database", *_]:
                return _result(DatabaseSchema=[self._schema(database)])
            case [".create-merge" | ".clear", "table", *_]:
                return _result(TableName=[])
        return _error(HTTPStatus.BAD_REQUEST, "the stand-in does not know this command")

    def _schema(self, database: str) -> str:
        tables = {
            table: {"OrderedColumns": [{"Name": name, "CslType": kind} for name, kind in columns.items()]}
            for table, columns in self.tables.items()
        }
        return json.dumps({"Databases": {database: {"Tables": tables}}})


@contextmanager
def serve() -> Iterator[Management]:
    with Management() as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Management

    def do_PUT(self) -> None:
        """Takes an upload, for a test that does not look at it."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(HTTPStatus.CREATED)
        self.end_headers()

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/rest/mgmt":
            request = json.loads(content)
            status, reply = self.server.answer(request["db"], request["csl"])
        else:
            status, reply = _error(HTTPStatus.BAD_REQUEST, "StreamingIngestionPolicyNotEnabled")
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _result(**columns: list[str]) -> tuple[HTTPStatus, dict[str, Any]]:
    table = {
        "TableName": "Table_0",
        "Columns": [{"ColumnName": name, "DataType": "String"} for name in columns],
        "Rows": list(zip(*columns.values(), strict=True)),
    }
    return HTTPStatus.OK, {"Tables": [table]}


def _error(status: HTTPStatus, message: str) -> tuple[HTTPStatus, dict[str, Any]]:
    return status, {"error": {"code": status.phrase.replace(" ", ""), "message": message, "@permanent": True}}
