"""An S3 server: MinIO, which checks signatures, or else moto."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from program import free_port, is_listening, wait_until
from pyarrow.fs import S3FileSystem

KEY_ID = "interop"
SECRET = "s3cret/with+signs"


@contextmanager
def s3_server(folder: Path) -> Iterator[tuple[str, S3FileSystem]]:
    """Yields its URL, and a client."""
    port = free_port()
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
            wait_until(lambda: is_listening(port))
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
