"""A cluster and a storage account that take everything at once, and keep only what checks a run.

Run as a program, it prints its port. Its container has as many blobs as the number in its name.
"""

import asyncio
import json
import re
from base64 import b64decode
from collections import defaultdict
from typing import cast
from urllib.parse import parse_qsl, unquote

_PAGE_BLOBS = 5000
_TRAILER_BYTES = 8
_DATE = "Mon, 01 Jan 2024 00:00:00 GMT"
_RESOURCES = {
    "TempStorage": "blobs",
    "SecuredReadyForAggregationQueue": "queue",
    "IngestionsStatusTable": "table",
    "FailedIngestionsQueue": "failures",
    "SuccessfulIngestionsQueue": "successes",
}
_QUEUED = (
    f"<QueueMessagesList><QueueMessage><MessageId>1</MessageId><InsertionTime>{_DATE}</InsertionTime>"
    f"<ExpirationTime>{_DATE}</ExpirationTime><PopReceipt>1</PopReceipt>"
    f"<TimeNextVisible>{_DATE}</TimeNextVisible></QueueMessage></QueueMessagesList>"
)
_BLOB = (
    f"<Blob><Name>logs/{{:07}}.csv.gz</Name><Properties><Last-Modified>{_DATE}</Last-Modified><Etag>1</Etag>"
    "<Content-Length>1000</Content-Length><Content-Type>text/csv</Content-Type></Properties></Blob>"
)

# The status, the content type and the body.
Reply = tuple[int, str, str]
_CREATED: Reply = (201, "text/plain", "")


class _Sink:
    def __init__(self) -> None:
        # The last bytes of each blob, and of each block of one.
        self._ends: dict[str, bytes] = {}
        self._block_ends: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        # For each message: the gzip trailer of its upload, or else the path of the blob that it refers to.
        self._queued: list[str] = []

    def answer(self, method: str, host: str, target: str, body: bytes) -> Reply:
        path, _, query = target.partition("?")
        if method == "PUT":
            return self._put(unquote(path), dict(parse_qsl(query)), body)
        if path.endswith("/messages"):
            message = json.loads(b64decode(re.findall(rb"<MessageText>(.*)</MessageText>", body)[0]))
            blob = unquote(message["BlobPath"].partition(host)[2].partition("?")[0])
            self._queued.append(self._ends.pop(blob).hex() if blob in self._ends else blob)
            return 201, "application/xml", _QUEUED
        if path == "/v1/rest/mgmt":
            return 200, "application/json", _result(json.loads(body)["csl"], host)
        if path == "/queued":
            queued, self._queued = self._queued, []
            return 200, "application/json", json.dumps(queued)
        if "comp=list" in query:
            return 200, "application/xml", _page(int(path.rpartition("-")[2]), dict(parse_qsl(query)))
        return (200 if method == "HEAD" else 201), "text/plain", ""

    def _put(self, path: str, query: dict[str, str], body: bytes) -> Reply:
        if "blockid" in query:
            self._block_ends[path][query["blockid"]] = body[-_TRAILER_BYTES:]
            return _CREATED
        if query.get("comp") == "blocklist":
            ends = self._block_ends.pop(path)
            body = b"".join(ends[block] for block in re.findall(r"<Latest>(.*?)</Latest>", body.decode()))
        self._ends[path] = body[-_TRAILER_BYTES:]
        return _CREATED


def _result(command: str, host: str) -> str:
    if "resources" in command:
        names = ["ResourceTypeName", "StorageRoot"]
        rows = [[kind, f"http://{host}/account/{name}?sv=1&sig=1"] for kind, name in _RESOURCES.items()]
    elif "identity" in command:
        names, rows = ["AuthorizationContext"], [["token"]]
    else:
        names, rows = ["ServiceType"], [["DataManagement"]]
    columns = [{"ColumnName": name, "DataType": "String"} for name in names]
    return json.dumps({"Tables": [{"TableName": "Table_0", "Columns": columns, "Rows": rows}]})


def _page(count: int, query: dict[str, str]) -> str:
    start = int(query.get("marker", 0))
    end = min(count, start + _PAGE_BLOBS)
    blobs = "".join(map(_BLOB.format, range(start, end)))
    return f"<Results><Blobs>{blobs}</Blobs><NextMarker>{end if end < count else ''}</NextMarker></Results>"


class _Connection(asyncio.Protocol):
    """Just enough HTTP, since `http.server` would be slower than the clients that are measured."""

    def __init__(self, sink: _Sink) -> None:
        self._sink = sink
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._host = "{}:{}".format(*transport.get_extra_info("sockname"))

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        head_end = self._buffer.find(b"\r\n\r\n") + 4
        if head_end < 4:
            return
        head = self._buffer[:head_end].decode()
        length = head.lower().partition("\ncontent-length:")[2].partition("\r")[0]
        if len(self._buffer) < head_end + int(length or 0):
            return
        method, target, _ = head.split(" ", 2)
        status, kind, body = self._sink.answer(method, self._host, target, bytes(self._buffer[head_end:]))
        self._buffer.clear()
        headers = f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\nETag: 1\r\nLast-Modified: {_DATE}"
        self._transport.write(f"HTTP/1.1 {status} OK\r\n{headers}\r\n\r\n{body}".encode())


async def _serve() -> None:
    sink = _Sink()
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(sink), "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
