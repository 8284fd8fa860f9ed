"""Builds and drives the adxflow binary."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from loadtest import REPOSITORY, LoadTestError
from loadtest.layouts import GROK_PATTERN, Layout
from loadtest.output import output_folder
from loadtest.process import Command, MeasuredProcess, Usage, output_of
from loadtest.schema import Schema, parse_schema, schema_text
from loadtest.service import Service
from loadtest.workload import Workload

_RAW_SCHEMA = parse_schema("_raw:string")

# A step of a pipeline, as in the config.
Function = Mapping[str, object]


def build_release() -> Path:
    command = ["cargo", "build", "--release", "--bin", "adxflow", "--message-format=json-render-diagnostics"]
    build = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=False)
    if build.returncode != 0:
        raise LoadTestError("the release build failed")
    executables = (json.loads(message).get("executable") for message in build.stdout.splitlines())
    return Path(next(filter(None, executables)))


@dataclass(frozen=True)
class Collector:
    """Each method keeps its data folder and its output in the `folder` that it is given."""

    binary: Path
    preload: Path | None = None

    def version(self) -> str:
        return output_of([self.binary, "--version"]).strip()

    def convert(
        self,
        workload: Workload,
        folder: Path,
        cores: Sequence[int] = (),
        parser: str | None = None,
        functions: Sequence[Function] = (),
        flags: Command = (),
    ) -> Usage:
        """Turns the workload into Parquet, pinned to `cores` if there are any."""
        launcher = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
        source = _file_source(workload, folder, parser or workload.layout.value, functions)
        if workload.layout is Layout.MIXED:
            # sshd's own fields would fill the firewall's columns, which the reference leaves empty.
            flags = [*flags, "--set", "products=[{name: sshd, disabled: true}]"]
        with self.measure(
            [*source, *_to_folder(workload.schema, folder), *flags], folder, launcher
        ) as process:
            return process.wait()

    def convert_piped(self, workload: Workload, folder: Path, copies: int = 1) -> Usage:
        arguments: Command = ["-", "--parser", workload.layout.value, *_to_folder(workload.schema, folder)]
        with (
            subprocess.Popen(["cat", *[str(workload.path)] * copies], stdout=subprocess.PIPE) as cat,
            self.measure(arguments, folder, stdin=cat.stdout) as process,
        ):
            return process.wait()

    def encode(self, workload: Workload, folder: Path, format_name: str, codec: str) -> Usage:
        schema = _RAW_SCHEMA if format_name == "raw" else workload.schema
        flags: Command = ["--format", format_name, "--compression", codec, *_to_folder(schema, folder)]
        with self.measure(
            [*_file_source(workload, folder, workload.layout.value), *flags], folder
        ) as process:
            return process.wait()

    def listen(self, address: str, schema: Schema, folder: Path, flags: Command = ()) -> MeasuredProcess:
        return self.measure(["--listen", address, *_to_folder(schema, folder), *flags], folder)

    def receive(self, source_type: str, address: str, schema: str, folder: Path) -> MeasuredProcess:
        sources = json.dumps([{"name": "in", "type": source_type, "properties": {"listen": address}}])
        flags: Command = ["--set", f"sources={sources}", "--out", output_folder(folder), "--schema", schema]
        return self.measure(flags, folder)

    def deliver_locally(self, workload: Workload, folder: Path) -> Usage:
        with self.measure([workload.path], folder) as process:
            return process.wait()

    def ingest(self, cluster: str, source: str, folder: Path) -> Usage:
        """Queues every file of `source`, and does not wait."""
        command: Command = [
            self.binary,
            "ingest",
            cluster,
            "-table:T",
            f"-source:{source}",
            "-pattern:*",
            "-dontWait",
        ]
        with MeasuredProcess(command, _environment() | {"XDG_STATE_HOME": str(folder)}, folder) as process:
            return process.wait()

    def count_local_rows(self, folder: Path) -> int:
        return int(json.loads(self.ask(["query", "events | count", "--output", "json"], folder))["Count"])

    def ask(self, arguments: Command, folder: Path) -> str:
        return output_of([self.binary, *arguments, *_data_dir(folder)], _environment())

    def serve(self, arguments: Command, folder: Path) -> Service:
        return Service([self.binary, *arguments, *_data_dir(folder)], _environment(), folder / "log.txt")

    def measure(
        self, arguments: Command, folder: Path, launcher: Command = (), stdin: IO[bytes] | None = None
    ) -> MeasuredProcess:
        command: Command = [*launcher, self.binary, "run", *arguments, *_data_dir(folder)]
        preload = {"LD_PRELOAD": str(self.preload)} if self.preload else {}
        return MeasuredProcess(command, _environment() | preload, folder, stdin)


def _file_source(
    workload: Workload, folder: Path, parser: str, functions: Sequence[Function] = ()
) -> Command:
    if workload.layout is Layout.GROK:
        functions = [{"parser": {"type": "grok", "pattern": GROK_PATTERN}}, *functions]
    if not functions:
        return [workload.path, "--parser", parser]
    source = {"name": "input", "type": "file", "parser": parser, "pipelines": ["steps"]}
    config = {
        "sources": [source | {"properties": {"paths": [str(workload.path)]}}],
        "pipelines": [{"name": "steps", "functions": functions}],
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return ["--config", folder / "config.yaml"]


def _data_dir(folder: Path) -> Command:
    return ["--data-dir", folder / "data"]


def _to_folder(schema: Schema, folder: Path) -> Command:
    return ["--out", output_folder(folder), "--schema", schema_text(schema)]


def _environment() -> dict[str, str]:
    """Without the user's settings, which could tune the run or send it to a real cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("ADXFLOW_", "AZURE_"))}
