"""A private CA, and the certificates that it signs for a server and a client."""

import subprocess
from pathlib import Path


def make_certificates(folder: Path, server_name: str = "DNS:logs.example") -> None:
    def make(certificate: str, key: str, name: str, *flags: str) -> None:
        new = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        command = ["openssl", *new, "-out", certificate, "-keyout", key, *flags]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)

    issued = ["-CA", "ca.pem", "-CAkey", "ca-key.pem", "-addext", "basicConstraints=CA:FALSE"]
    make("ca.pem", "ca-key.pem", "authority")
    make("server.pem", "server-key.pem", "logs", *issued, "-addext", f"subjectAltName={server_name}")
    make("cert.pem", "key.pem", "sender", *issued)
