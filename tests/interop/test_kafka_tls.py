"""Which CAs the Kafka source trusts, against a real broker behind socat."""

import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from broker import Broker, arrived, configure, member, stop, tansu
from certificates import make_certificates
from program import Adxflow, Row, wait_until

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def broker(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Broker]:
    """`ca.pem` signed its certificate, and `other/ca.pem` did not."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "other").mkdir()
    make_certificates(tmp_path / "other")
    make_certificates(tmp_path, "IP:127.0.0.1")
    with tansu(tmp_path, has_tls=True) as started:
        yield started


def with_system_ca(adxflow: Adxflow, ca: str) -> Adxflow:
    """The same program, in a mount namespace of its own where the system's bundle holds only `ca`."""
    if subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("this system allows no mount namespace")
    store, script = adxflow.folder / "store", adxflow.folder / "with-system-ca"
    store.mkdir()
    shutil.copy(adxflow.folder / ca, store / "ca-certificates.crt")
    inside = 'mount --bind store /etc/ssl/certs && exec "$0" "$@"'
    command = shlex.join([*PRIVATE_MOUNTS, "sh", "-c", inside, str(adxflow.binary)])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return Adxflow(script, adxflow.folder)


def assert_reads(adxflow: Adxflow, broker: Broker, properties: Row) -> None:
    adxflow.run("check", "-c", configure(adxflow, broker.address, properties))
    broker.send(100)
    with member(adxflow, broker.address, properties) as running:
        wait_until(lambda: len(arrived(adxflow)) >= 100)
        stop(running)
    assert arrived(adxflow) == list(range(100))
    assert broker.committed() == 100


def test_the_systems_cas_are_trusted_by_default(adxflow: Adxflow, broker: Broker) -> None:
    assert_reads(with_system_ca(adxflow, "ca.pem"), broker, {"tls": {}})


@pytest.mark.parametrize(("variable", "path"), [("SSL_CERT_FILE", "cas/ca.pem"), ("SSL_CERT_DIR", "cas")])
def test_openssls_variables_are_honoured(
    adxflow: Adxflow, broker: Broker, monkeypatch: pytest.MonkeyPatch, variable: str, path: str
) -> None:
    (adxflow.folder / "cas").mkdir()
    shutil.copy(adxflow.folder / "ca.pem", adxflow.folder / "cas")
    subprocess.run(["openssl", "rehash", adxflow.folder / "cas"], check=True)
    monkeypatch.setenv(variable, str(adxflow.folder / path))
    assert_reads(adxflow, broker, {"tls": {}})


@pytest.mark.parametrize(
    ("system_ca", "cert_file", "properties", "signer"),
    [
        ("other/ca.pem", "", {}, "one of the system's CAs"),
        ("ca.pem", "other/ca.pem", {}, "a CA in SSL_CERT_FILE"),
        ("ca.pem", "ca.pem", {"tls": {"ca_file": "other/ca.pem"}}, "a CA in `tls.ca_file`"),
        ("ca.pem", "ca.pem", {"options": {"ssl.ca.location": "other/ca.pem"}}, "a CA that the `ssl.ca.*`"),
    ],
    ids=["system", "variable", "ca_file", "options"],
)
def test_named_cas_replace_the_others_and_a_refusal_says_which_were_used(
    adxflow: Adxflow,
    broker: Broker,
    monkeypatch: pytest.MonkeyPatch,
    system_ca: str,
    cert_file: str,
    properties: Row,
    signer: str,
) -> None:
    monkeypatch.setenv("SSL_CERT_FILE", cert_file)
    config = configure(adxflow, broker.address, {"tls": {}} | properties)
    refusal = with_system_ca(adxflow, system_ca).run("check", "-c", config, exits=1).text
    assert f"be signed by {signer}" in " ".join(refusal.split())
