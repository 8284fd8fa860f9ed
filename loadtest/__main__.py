"""The command line."""

import argparse
import random
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loadtest import LoadTestError, workload
from loadtest.collector import Collector, build_release
from loadtest.commands import (
    backlog,
    chaos,
    compare,
    durability,
    formats,
    http,
    memory,
    outage,
    scaling,
    startup,
    tables,
)
from loadtest.generators import GENERATORS
from loadtest.schema import load_schema
from loadtest.units import byte_size


@dataclass(frozen=True)
class _Command:
    """A command and its defaults."""

    run: Callable[[Collector, Sequence[workload.Workload], int], str]
    summary: str
    size: str
    count: int
    generators: Sequence[str] = ("flat",)
    counted: str = "runs"


_COMMANDS = {
    "compare": _Command(compare.run, "beside ClickHouse, DuckDB and Polars", "100MB", 5, tuple(GENERATORS)),
    "formats": _Command(formats.run, "each format and codec", "100MB", 3),
    "scaling": _Command(scaling.run, "two cores against one", "500MB", 5),
    "memory": _Command(memory.run, "peak RSS on a large file", "5GB", 1),
    "startup": _Command(startup.run, "three lines to the embedded cluster", "100KB", 20),
    "http": _Command(http.run, "large HTTP requests against a file", "500MB", 3),
    "chaos": _Command(chaos.run, "kill -9 with a flaky cluster", "50MB", 200, counted="kills"),
    "outage": _Command(outage.run, "memory, disk and drain", "2GB", 1),
    "backlog": _Command(backlog.run, "start-up on many blobs", "50MB", 10_000, counted="blobs"),
    "tables": _Command(tables.run, "memory with many tables", "2MB", 500, ("wide",), counted="tables"),
    "durability": _Command(durability.run, "the journal against `memory` mode", "500MB", 3),
}

# Each command takes one of these flags.
_COUNTS = {
    "runs": "timed runs of each tool",
    "kills": "for chaos: of the HTTP collector, and as many of runs over a file",
    "blobs": "for backlog",
    "tables": "for tables",
}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above zero")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    commands = (
        f"  {name:11}{command.summary} (--generate {' '.join(command.generators)} "
        f"--size {command.size} --{command.counted} {command.count})"
        for name, command in _COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        prog="loadtest/run",
        description="Measures adxflow, checks every output and prints a Markdown table.",
        epilog="\n".join(["commands, with their defaults:", *commands]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", choices=_COMMANDS, default="compare", help="default: compare")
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
    parser.add_argument("--seed", type=int, default=1, help="for inputs and faults (default: 1)")
    arguments = parser.parse_args()
    if bool(arguments.input) != bool(arguments.schema):
        parser.error("--input and --schema go together")
    taken = _COMMANDS[arguments.command].counted
    for counted in _COUNTS.keys() - {taken}:
        if getattr(arguments, counted):
            parser.error(f"{arguments.command} takes --{taken}, not --{counted}")
    return arguments


def _workloads(arguments: argparse.Namespace, command: _Command) -> list[workload.Workload]:
    size, seed = arguments.size or byte_size(command.size), arguments.seed
    real = []
    if arguments.input:
        real.append(workload.from_file(arguments.input, load_schema(arguments.schema), size, seed))
    if arguments.bench:
        real += workload.from_folder(arguments.bench, size, seed)
    generators = arguments.generate or ([] if real else command.generators)
    return [*real, *(workload.generated(name, size, seed) for name in generators)]


def main() -> None:
    arguments = _parse_arguments()
    command = _COMMANDS[arguments.command]
    count = getattr(arguments, command.counted) or command.count
    random.seed(arguments.seed)
    # Unwinding stops a running collector and removes its folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        collector = Collector(arguments.binary.resolve(strict=True) if arguments.binary else build_release())
        print(command.run(collector, _workloads(arguments, command), count))
    except (LoadTestError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


if __name__ == "__main__":
    main()
