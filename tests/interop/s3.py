"""An S3 server: MinIO, which checks signatures, or else moto."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from program import PATIENCE_SECONDS
from pyarrow.fs import S3FileSystem

KEY_ID = "interop"
SECRET = "s3cret/with+signs"


@contextmanager
def s3_server(folder: Path) -> Iterator[tuple[str, S3FileSystem]]:
    """Yields its URL, and a client."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if shutil.which("minio"):
        command = [
            "minio",
            "server",
            "--quiet",
            "--address",
            f"127.0.0.1:{port}",
            "--certs-dir",
            "certs",
            "data",
        ]
    else:
        command = ["moto_server", "--host", "127.0.0.1", "--port", str(port)]
    settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
    environment = os.environ | {f"MINIO_{name}": value for name, value in settings.items()}
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            _wait_for(port)
            url = f"http://127.0.0.1:{port}"
            yield (
                url,
                S3FileSystem(
                    access_key=KEY_ID,
                    secret_key=SECRET,
                    region="us-east-1",
                    endpoint_override=url,
                    allow_bucket_creation=True,
                    # Small objects then go in one request, which moto needs.
                    allow_delayed_open=True,
                ),
            )
        finally:
            process.kill()


def _wait_for(port: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < deadline, "the S3 server never listened"
        time.sleep(0.05)
