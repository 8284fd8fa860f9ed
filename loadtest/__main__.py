"""The command line."""

import argparse
import random
import signal
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from loadtest import WORK_DIR, LoadTestError, workload
from loadtest.collector import Collector, build_release
from loadtest.commands import (
    auto,
    backlog,
    chaos,
    compare,
    cri,
    delivery,
    durability,
    floor,
    formats,
    hostile,
    http,
    idle,
    ingest,
    kafka,
    latency,
    matrix,
    memory,
    metrics,
    outage,
    pipeline,
    protocols,
    routing,
    scaling,
    senders,
    sizes,
    soak,
    startup,
    syslog,
    tables,
    volume,
)
from loadtest.generators import GENERATORS
from loadtest.layouts import Layout
from loadtest.report import Report
from loadtest.schema import load_schema
from loadtest.units import byte_size


@dataclass(frozen=True)
class _Command:
    """A command and its defaults."""

    run: Callable[[Collector, Sequence[workload.Workload], int], str | Report]
    summary: str
    size: str
    count: int
    generators: Sequence[str] = ("flat",)
    counted: str = "runs"
    # The command repeats its workload this often to reach the size.
    repeats: int = 1
    # Besides JSON and those of its own generators.
    layouts: Collection[Layout] = ()

    def takes(self, input_name: str) -> bool:
        layouts = (Layout.JSON, *self.layouts, *map(workload.layout_of, self.generators))
        return workload.layout_of(input_name) in layouts


_TEXT_LOGS = ("access", "syslog", "cef", "pairs", "quoted", "windows-xml")
_COMPARED = [name for name in GENERATORS if name not in ("short", "windows-xml")]
_MATRIX = "matrix"

_COMMANDS = {
    "compare": _Command(compare.run, "beside ClickHouse, DuckDB and Polars", "100MB", 5, _COMPARED),
    "auto": _Command(auto.run, "`auto` against the named parser", "100MB", 5, ("flat", *_TEXT_LOGS)),
    "cri": _Command(cri.run, "JSON in a container's log against plain", "100MB", 5, ("flat", "short")),
    "pipeline": _Command(pipeline.run, "one filter and three evals", "100MB", 5, pipeline.INPUTS),
    "volume": _Command(volume.run, "`suppress` and `aggregate` with 100,000 keys", "500MB", 5),
    "floor": _Command(
        floor.run,
        "against reading and zstd alone",
        "100MB",
        5,
        ("flat", "wide", *_TEXT_LOGS),
        layouts=tuple(Layout),
    ),
    "delivery": _Command(delivery.run, "HTTP to a cluster, queued and streaming", "500MB", 3),
    "routing": _Command(routing.run, "200 tables against one", "100MB", 3),
    "sizes": _Command(sizes.run, "1 KB, the input, and many copies of it", "100MB", 100, counted="copies"),
    "idle": _Command(idle.run, "memory and CPU with no input", "20MB", 10, counted="seconds"),
    "latency": _Command(latency.run, "streaming with a 100 ms flush", "2MB", 10, counted="seconds"),
    "formats": _Command(formats.run, "each format and codec", "100MB", 3),
    "scaling": _Command(scaling.run, "two cores against one", "500MB", 5, layouts=tuple(Layout)),
    "memory": _Command(memory.run, "peak RSS on a large file", "5GB", 1, layouts=tuple(Layout)),
    "startup": _Command(startup.run, "three lines to the embedded cluster", "100KB", 20),
    "http": _Command(http.run, "a pipe and HTTP against a file", "500MB", 3),
    "syslog": _Command(syslog.run, "over TCP and TLS", "20MB", 5000, ("syslog",), counted="connections"),
    "protocols": _Command(protocols.run, "HEC, _bulk and OTLP, and small requests", "20MB", 3, ("short",)),
    "chaos": _Command(chaos.run, "kill -9 with a flaky cluster", "50MB", 200, counted="kills"),
    "hostile": _Command(hostile.run, "wasteful shapes at 1x and 10x", "200KB", 3),
    "kafka": _Command(kafka.run, "a consumer group that changes under load", "200MB", 3),
    "outage": _Command(outage.run, "memory, disk and drain", "2GB", 1),
    "backlog": _Command(backlog.run, "start-up on many blobs", "50MB", 10_000, counted="blobs"),
    "tables": _Command(tables.run, "memory with many tables", "2MB", 500, ("wide",), counted="tables"),
    "senders": _Command(senders.run, "4, 64 and more at once", "10MB", 512, counted="connections"),
    "durability": _Command(durability.run, "the journal against `memory` mode", "500MB", 3),
    "ingest": _Command(ingest.run, "beside the Python SDK", "2GB", 5000, ("quoted",), "files", ingest.COPIES),
    "metrics": _Command(metrics.run, "scraped each second, against no --admin", "1GB", 7),
    "soak": _Command(soak.run, "mixed sources, reloads and cluster faults", "2MB", 1800, counted="seconds"),
}

# Each command takes one of these flags.
_COUNTS = {
    "runs": "timed runs of each tool",
    "kills": "for chaos: of the HTTP collector, and as many of runs over a file",
    "blobs": "for backlog",
    "tables": "for tables",
    "files": "for ingest: small files, and 20 times as many blobs",
    "copies": "for sizes",
    "connections": "for syslog: the idle ones; for senders: the most",
    "seconds": "for idle, latency and soak",
}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above zero")
    return int(text)


def _minutes_as_seconds(text: str) -> int:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError("give a number, such as 30 or 0.5")
    return _count(str(round(float(text) * 60)))


def _parse_arguments() -> argparse.Namespace:
    commands = (
        f"  {name:11}{command.summary} (--generate {' '.join(command.generators)} "
        f"--size {command.size} --{command.counted} {command.count})"
        for name, command in _COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        prog="loadtest/run",
        description="Measures adxflow, checks every output and prints a Markdown table.",
        epilog="\n".join(
            ["commands, with their defaults:", f"  {_MATRIX:11}{' '.join(matrix.PARTS)}", *commands]
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "command", nargs="?", choices=[_MATRIX, *_COMMANDS], default="compare", help="default: compare"
    )
    parser.add_argument("--binary", type=Path, help="measure this adxflow instead of building one")
    parser.add_argument("--generate", nargs="+", choices=GENERATORS, default=[], help="generated logs")
    parser.add_argument("--input", type=Path, metavar="FILE", help="JSON lines: plain, .zst or .gz")
    parser.add_argument("--schema", help="for --input: `Col:type,...`, or a file holding that")
    parser.add_argument(
        "--bench", type=Path, metavar="DIR", help="logs named after files in loadtest/schemas"
    )
    parser.add_argument("--size", type=byte_size, help="each input is cut or grown to this, such as 2MB")
    for counted, about in _COUNTS.items():
        parser.add_argument(f"--{counted}", type=_count, metavar="N", help=about)
    parser.add_argument(
        "--minutes", dest="seconds", type=_minutes_as_seconds, metavar="N", help="in place of --seconds"
    )
    parser.add_argument("--seed", type=int, default=1, help="for inputs and faults (default: 1)")
    parser.add_argument(
        "--parts", nargs="+", choices=matrix.PARTS, metavar="COMMAND", help="for matrix: only these"
    )
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="for matrix (default: target/loadtest/chart.svg)"
    )
    arguments = parser.parse_args()
    if bool(arguments.input) != bool(arguments.schema):
        parser.error("--input and --schema go together")
    if arguments.command == _MATRIX:
        return arguments
    if arguments.parts or arguments.chart:
        parser.error("only matrix takes --parts and --chart")
    for name in arguments.generate:
        if not _COMMANDS[arguments.command].takes(name):
            parser.error(f"{arguments.command} does not take the format of {name}")
    taken = _COMMANDS[arguments.command].counted
    for counted in _COUNTS.keys() - {taken}:
        if getattr(arguments, counted):
            parser.error(f"{arguments.command} takes --{taken}, not --{counted}")
    return arguments


def _real_workloads(arguments: argparse.Namespace, command: _Command, size: int) -> list[workload.Workload]:
    real = []
    if arguments.input:
        real.append(workload.from_file(arguments.input, load_schema(arguments.schema), size, arguments.seed))
    if arguments.bench:
        real += workload.from_folder(arguments.bench, size, arguments.seed, command.takes)
    return real


def _generated(names: Sequence[str], size: int, seed: int) -> list[workload.Workload]:
    return [workload.generated(name, size, seed) for name in names]


def _run_alone(arguments: argparse.Namespace, collector: Collector) -> str | Report:
    command = _COMMANDS[arguments.command]
    size = (arguments.size or byte_size(command.size)) // command.repeats
    real = _real_workloads(arguments, command, size)
    generated = _generated(arguments.generate or ([] if real else command.generators), size, arguments.seed)
    return command.run(collector, real + generated, getattr(arguments, command.counted) or command.count)


def _run_part(arguments: argparse.Namespace, collector: Collector, name: str) -> Report:
    """Real logs and `--generate` concern `compare` alone. The other parts keep their own inputs."""
    command, part = _COMMANDS[name], matrix.PARTS[name]
    size = (arguments.size or byte_size(part.size or command.size)) // command.repeats
    real, chosen = (
        (_real_workloads(arguments, command, size), arguments.generate) if name == "compare" else ([], [])
    )
    workloads = real + _generated(chosen or command.generators, size, arguments.seed)
    result = command.run(
        collector, workloads, getattr(arguments, command.counted) or part.count or command.count
    )
    return Report(result) if isinstance(result, str) else result


def main() -> None:
    arguments = _parse_arguments()
    random.seed(arguments.seed)
    # Unwinding stops a running collector and removes its folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        collector = Collector(arguments.binary.resolve(strict=True) if arguments.binary else build_release())
        if arguments.command == _MATRIX:
            parts, chart = (
                arguments.parts or matrix.default_parts(),
                arguments.chart or WORK_DIR / "chart.svg",
            )
            matrix.run(partial(_run_part, arguments, collector), parts, chart)
        else:
            print(_run_alone(arguments, collector))
    except (LoadTestError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
