"""rsyslog and util-linux's logger as senders. rsyslog is set up with the lines that docs/syslog.md gives."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from certificates import make_certificates
from program import Adxflow, Row, rows, wait_until

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "syslog.md"
SCHEMA = "facility:long,severity:long,appname:string,structuredData:string,message:string"
MUTUAL_TLS = {"tls": {"cert": "server.pem", "key": "server-key.pem", "client_ca": "ca.pem"}}


@contextmanager
def collector(adxflow: Adxflow, properties: Row) -> Iterator[str]:
    """Yields its port."""
    sources = [{"name": "in", "type": "syslog", "properties": {"listen": "127.0.0.1:0"} | properties}]
    flags = ["--set", f"sources={json.dumps(sources)}", "--max-open-time", "100ms"]
    with adxflow.start("run", *flags, "--out", "out", "--schema", SCHEMA) as running:
        assert running.process.stderr
        line = next(line for line in running.process.stderr if "listening on" in line)
        yield line.strip().rpartition(":")[2]
        running.process.terminate()
        running.finish()


@contextmanager
def rsyslog(folder: Path, forwarding: str) -> Iterator[Path]:
    """Yields the socket on which it takes messages."""
    socket, config = folder / "log", folder / "rsyslog.conf"
    config.write_text(
        'global(parser.escapeControlCharactersOnReceive="off")\n'
        'module(load="imuxsock" SysSock.Use="off")\n'
        f'input(type="imuxsock" Socket="{socket}")\n{forwarding}'
    )
    program = shutil.which("rsyslogd") or "/usr/sbin/rsyslogd"
    with subprocess.Popen([program, "-n", "-f", config, "-i", folder / "rsyslog.pid"]) as process:
        try:
            wait_until(lambda: socket.exists() or process.poll() is not None)
            yield socket
        finally:
            process.terminate()


def documented_forwarding(is_tls: bool, port: str, folder: Path) -> str:
    blocks = re.findall(r"^```\n((?:global|action)\(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    text = re.sub(r'target="[^"]*" port="\d+"', f'target="127.0.0.1" port="{port}"', blocks[is_tls])
    return text.replace("/etc/rsyslog.d", str(folder))


def log(*arguments: str | Path, lines: list[str] | None = None) -> None:
    command = ["logger", "--socket-errors=on", "--tag", "shop", "--priority", "local3.err", *arguments]
    subprocess.run(command, input="\n".join(lines or []), encoding="utf-8", check=True)


def assert_arrived(adxflow: Adxflow, messages: list[str]) -> None:
    found = rows(adxflow)
    assert [row["message"].strip() for row in found] == messages
    assert {(row["facility"], row["severity"], row["appname"]) for row in found} == {(19, 3, "shop")}


@pytest.mark.parametrize("transport", ["udp", "tcp", "tcp with its defaults", "tls"])
def test_rsyslog_forwards_every_message(adxflow: Adxflow, transport: str) -> None:
    lines = [f"{n} orders für café" for n in range(100 if transport == "udp" else 5000)]
    has_defaults, is_tls = transport == "tcp with its defaults", transport == "tls"
    last = "one line" if has_defaults else "it failed\n  at line two"
    if is_tls:
        make_certificates(adxflow.folder)
    with collector(adxflow, MUTUAL_TLS if is_tls else {}) as port:
        forwarding = documented_forwarding(is_tls, port, adxflow.folder)
        if has_defaults or transport == "udp":
            forwarding = f"*.* {'@@' if has_defaults else '@'}127.0.0.1:{port}\n"
        with rsyslog(adxflow.folder, forwarding) as socket:
            log("--socket", socket, lines=lines)
            log("--socket", socket, last)
            wait_until(lambda: len(rows(adxflow)) > len(lines))
    assert_arrived(adxflow, [*lines, last])


@pytest.mark.parametrize("transport", [["--udp"], ["--tcp"], ["--tcp", "--octet-count"]], ids=" ".join)
@pytest.mark.parametrize("header", ["--rfc3164", "--rfc5424"])
def test_logger_sends_with_each_header_and_framing(
    adxflow: Adxflow, transport: list[str], header: str
) -> None:
    lines = [f"{n} orders für café" for n in range(100)]
    with collector(adxflow, {}) as port:
        log("--server", "127.0.0.1", "--port", port, *transport, header, lines=lines)
    assert_arrived(adxflow, lines)


def test_loggers_structured_data_and_line_breaks_arrive(adxflow: Adxflow) -> None:
    data = ["--rfc5424=notq", "--sd-id", "order@1", "--sd-param", 'id="7"']
    with collector(adxflow, {"protocol": "tcp"}) as port:
        log("--server", "127.0.0.1", "--port", port, "--tcp", "--octet-count", *data, "one\ntwo")
    assert_arrived(adxflow, ["one\ntwo"])
    assert json.loads(rows(adxflow)[0]["structuredData"]) == {"order@1": {"id": "7"}}
