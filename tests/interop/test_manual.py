"""The manual and the shipped configs, held to the binary."""

import gzip
import os
import re
import shutil
import signal
import socket
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from program import PATIENCE_SECONDS, Adxflow, wait_until

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# A command that starts with one of these is never run, and one that no rule covers fails its page.
SKIPPED = {"cargo", "docker", "duckdb", "kill", "kubectl", "sudo", "sudoedit", "tests/interop/run"}
SENDERS = {"curl", "logger", "printf"}
# The top-level keys of other products' configs.
FOREIGN_KEYS = {"exporters", "output.elasticsearch", "pipeline", "scrape_configs", "sinks"}

# A command that matches, or whose variables or config do, has only its arguments checked.
NEEDS_A_CLOUD = re.compile(r"://(?!127\.0\.0\.1[:/])|--endpoint (?!local\b)|kafka")
ASSIGNMENT = re.compile(r"export \w+=|\w+=\(")
PORT = re.compile(r"(?:listen:?|--admin) \"?(?:[\d.]+:)?(\d{4})\b")
IS_SERVING = re.compile(r"listening on |following .* so far")

EVENTS = (ROOT / "examples/app.ndjson").read_text()
SAMPLES = {
    "app.ndjson": EVENTS,
    "logs/app.json.gz": EVENTS,
    "archive/2019/03/01/app.json.gz": EVENTS,
    "var/log/app/app.log": EVENTS,
    "app.log": "2026-03-01 10:00:00 ERROR no stock\n  at Cart.add(Cart.java:12)\n",
    "access.log": '192.0.2.1 - - [01/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 17\n',
    "firewall.log": (ROOT / "examples/firewall.log").read_text(),
    "flows.log": "2 1234 eni-1 192.0.2.1 192.0.2.2 4000 22 6 2 99 1772359200 1772359260 ACCEPT OK\n",
    "exports/trips.csv.gz": "id,fare\n1,9.5\n",
    "opt/cribl/local/cribl/outputs.yml": "outputs: {adx: {type: azure_data_explorer, database: logs, "
    "table: app, clusterUrl: 'http://127.0.0.1:1', tenantId: t, clientId: c, clientSecret: s}}",
    "opt/cribl/data/lookups/sites.csv": "ip,site\n",
    "pack/package.json": '{"name": "firewall"}',
    "pack/default/pipelines/route.yml": "routes: [{name: all, filter: 'true', pipeline: mark}]",
    "pack/default/pipelines/mark/conf.yml": "functions: [{id: eval, conf: {add: [{name: n, value: '1'}]}}]",
    "pack/data/samples/one.json": '[{"_raw": "a", "_time": 1772359200}]',
    "run/adxflow/admin-token": "secret",
    "run/adxflow/sender-token": "secret",
    ".curlrc": "fail-with-body\n",
}
VARIABLES = {
    "HUB_CONNECTION_STRING": "Endpoint=sb://hub.example/;SharedAccessKeyName=a;SharedAccessKey=b",
}
# What Azure's webhook gives a pod.
WORKLOAD_IDENTITY = {
    "AZURE_TENANT_ID": "tenant",
    "AZURE_CLIENT_ID": "client",
    "AZURE_FEDERATED_TOKEN_FILE": "run/adxflow/sender-token",
}


def blocks(text: str, language: str) -> list[str]:
    fenced = re.findall(rf"^( *)```{language}\n(.*?)^\1```", text, re.DOTALL | re.MULTILINE)
    return [re.sub(rf"(?m)^{indent}", "", block) for indent, block in fenced]


def commands(block: str) -> list[str]:
    lines = re.sub(r"(?m)(^| +)# .*", "", block).replace("\\\n", "").replace("|\n", "|").splitlines()
    return [line.replace("cargo run --release --", "adxflow") for line in lines if line]


def shell_examples(text: str) -> list[list[str]]:
    prompted = ["\n".join(re.findall(r"(?m)^\$ (.*)", block)) for block in blocks(text, "console")]
    return [commands(block) for block in blocks(text, "sh") + prompted]


def completed(fragment: str) -> str:
    config = yaml.safe_load(fragment)
    properties = {"endpoint": "local", **config.pop("properties", {})}
    return yaml.safe_dump({"targets": [{"name": "adx", "properties": properties}], **config}, sort_keys=False)


def configs_in(text: str) -> list[str]:
    ours = [block for block in blocks(text, "yaml") if FOREIGN_KEYS.isdisjoint(yaml.safe_load(block))]
    return [block if "targets" in yaml.safe_load(block) else completed(block) for block in ours]


def every_config() -> Iterator[tuple[str, str]]:
    for path in [*ROOT.glob("examples/*.yml"), *ROOT.glob("deploy/debian/*.yml")]:
        yield path.name, path.read_text()
    for name in ["kubernetes.yml", "daemonset.yml"]:
        for resource in yaml.safe_load_all((ROOT / "deploy" / name).read_text()):
            yield from ((name, config) for config in resource.get("data", {}).values())
    for page in PAGES:
        yield from ((page.name, config) for config in configs_in(page.read_text()))


def confined(text: str, folder: Path) -> str:
    """Moves the system's paths into the folder and listeners to free ports on loopback. Names a tenant."""
    with ExitStack() as held:
        for port in set(PORT.findall(text)):
            free = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            text = re.sub(rf"\b{port}\b", str(free), text)
    text = text.replace("0.0.0.0:", "127.0.0.1:").replace("TENANT_ID", "tenant.example")
    return re.sub(r"(?<![\w/])/(etc|opt|run|var)/", rf"{folder}/\1/", text)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("certificate")
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=logs -out cert.pem -keyout key.pem"
    subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
    for name in ("senders.pem", "ca.pem"):
        shutil.copy(folder / "cert.pem", folder / name)
    return folder


@pytest.fixture
def folder(adxflow: Adxflow, certificate: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Holds every file that an example names."""
    for name, text in SAMPLES.items():
        path = adxflow.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    with tarfile.open(adxflow.folder / "firewall.crbl", "w:gz") as pack:
        pack.add(adxflow.folder / "pack", arcname=".")
    shutil.copytree(certificate, adxflow.folder / "etc/adxflow")
    shutil.copytree(ROOT / "examples", adxflow.folder / "examples")
    (adxflow.folder / "bin").mkdir()
    (adxflow.folder / "bin/adxflow").symlink_to(adxflow.binary)
    monkeypatch.setenv("PATH", str(adxflow.folder / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("CURL_HOME", str(adxflow.folder))
    return adxflow.folder


@dataclass
class Reader:
    """Types one page's commands in order, having saved the page's first config as `adxflow.yml`."""

    folder: Path
    assignments: list[str] = field(default_factory=list)

    def follow(self, example: list[str]) -> None:
        with ExitStack() as servers:
            for command in example:
                program = re.sub(r"^(\w+=\S+ )+", "", command).split()[0]
                if ASSIGNMENT.match(command):
                    self.assignments.append(command)
                elif program in SKIPPED or self.needs_a_cloud(command):
                    self.check_arguments(command)
                else:
                    sends_to_loopback = program in SENDERS and "127.0.0.1" in command
                    assert program in ("adxflow", "tar") or sends_to_loopback, (
                        f"no rule lets it run: {command}"
                    )
                    # With `exec`, the signal that stops a server reaches it and not its shell.
                    servers.enter_context(self.running(f"exec {command.removesuffix('&')}"))

    def needs_a_cloud(self, command: str) -> bool:
        configs = [(self.folder / name).read_text() for name in re.findall(r" -c (\S+\.yml)", command)]
        return any(map(NEEDS_A_CLOUD.search, [command, *self.assignments, *configs]))

    def check_arguments(self, command: str) -> None:
        found = re.search(r"\badxflow (run|check|ingest|query|queue) (.*)", command)
        if not found:
            return
        # An unknown flag is an error even before `--help`.
        checks = [f"{found[0]} --help >/dev/null"]
        if found[1] == "run":
            # `check` takes the flags of `run`, but files only as a source.
            flags = " ".join(re.findall(r"(?:^| )(-c \S+|--[a-z].*)", found[2]))
            files = "sources=[{name: files, type: file, properties: {paths: [app.ndjson]}}]"
            checks.append(f"adxflow check --offline --set '{files}' {flags}")
        with self.running(" && ".join(checks)):
            pass

    @contextmanager
    def running(self, command: str) -> Iterator[None]:
        """Enters once the command has ended or is serving, and then stops it. Either way it must exit 0."""
        log = self.folder / f"{hash(command)}.out"
        script = "; ".join(["set -euo pipefail", *self.assignments, command])
        with (
            log.open("w") as output,
            subprocess.Popen(
                ["bash", "-c", script],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            ) as process,
        ):
            try:
                wait_until(lambda: process.poll() is not None or bool(IS_SERVING.search(log.read_text())))
                assert not process.returncode, f"{command}\n{log.read_text()}"
                yield
                process.terminate()
                assert process.wait(PATIENCE_SECONDS) == 0, f"{command}\n{log.read_text()}"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("config", [pytest.param(config, id=name) for name, config in every_config()])
def test_a_config_loads(adxflow: Adxflow, folder: Path, monkeypatch: pytest.MonkeyPatch, config: str) -> None:
    for name in re.findall(r"\$\{(\w+)\}", config):
        monkeypatch.setenv(name, VARIABLES.get(name, "secret"))
    if "workload_identity" in config:
        for name, value in WORKLOAD_IDENTITY.items():
            monkeypatch.setenv(name, value)
    (folder / "adxflow.yml").write_text(confined(config, folder))
    adxflow.run("check", "--offline", "-c", "adxflow.yml")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if shell_examples(page.read_text())], ids=lambda page: page.name
)
def test_the_commands_of_a_page_work(folder: Path, monkeypatch: pytest.MonkeyPatch, page: Path) -> None:
    text = confined(page.read_text(), folder)
    (folder / "adxflow.yml").write_text(next(iter(configs_in(text)), completed("{}")))
    for path in folder.glob("examples/*.yml"):
        path.write_text(confined(path.read_text(), folder))
    monkeypatch.setenv("ADX_SECRET", "secret")
    reader = Reader(folder)
    for example in shell_examples(text):
        reader.follow(example)


@pytest.mark.parametrize(
    "command",
    [
        "adxflow run missing.log",
        "adxflow run app.ndjson --endpoint https://mine.kusto.windows.net --database logs --format xml",
        "adxflow ingest https://ingest-mine.westus.kusto.windows.net -tabel:T",
        "kubectl logs web | adxflow run - --tabel T",
        "date",
    ],
)
def test_a_wrong_example_is_caught(folder: Path, command: str) -> None:
    with pytest.raises(AssertionError):
        Reader(folder).follow([command])


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_somewhere() -> None:
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("*/*.md"), *ROOT.glob("tests/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
