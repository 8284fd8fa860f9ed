"""What the peers share: several setups of one statement, run and timed in a process of its own."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from loadtest import LoadTestError
from loadtest.matching import Binding
from loadtest.output import output_folder
from loadtest.process import Usage, output_of
from loadtest.workload import Workload

_WARM_UP_ROWS = 100

# The keys of a JSON object that are to be read. Each leads to a column, or to more keys.
KeyTree = dict[str, "Binding | KeyTree"]


class Peer(ABC):
    name: ClassVar[str]
    # Its ways to write Parquet, by name. The first is the likeliest to be fastest.
    writers: ClassVar[Mapping[str, object]]

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def readers(self, workload: Workload) -> Collection[str]:
        """The names of its ways to read the workload, if it has any."""

    @abstractmethod
    def statement(self, workload: Workload, reader: str, writer: str, destination: Path) -> str:
        """What `worker.py` runs to write the workload to one Parquet file."""


@dataclass(frozen=True)
class Setup:
    peer: Peer
    reader: str
    writer: str

    @property
    def label(self) -> str:
        return f"{self.peer.name}, {self.reader}, {self.writer}"

    def convert(self, workload: Workload, folder: Path) -> Usage:
        output_folder(folder).mkdir()
        job = {
            "warm_up": self._statement(workload.head(_WARM_UP_ROWS, folder), folder / "warm-up.parquet"),
            "timed": self._statement(workload, output_folder(folder) / "rows.parquet"),
        }
        worker = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), self.peer.name]
        return Usage(**json.loads(output_of(worker, stdin=json.dumps(job))))

    def _statement(self, workload: Workload, destination: Path) -> str:
        return self.peer.statement(workload, self.reader, self.writer, destination)


def key_tree(bindings: Iterable[Binding], depth: int = 0) -> KeyTree:
    by_key: dict[str, list[Binding]] = {}
    for binding in bindings:
        by_key.setdefault(binding.path[depth], []).append(binding)
    tree: KeyTree = {}
    for key, inner in by_key.items():
        if all(len(binding.path) > depth + 1 for binding in inner):
            tree[key] = key_tree(inner, depth + 1)
        elif len({(binding.path, binding.column.kind) for binding in inner}) == 1:
            tree[key] = inner[0]
        else:
            raise LoadTestError(
                f"the schema reads {key!r} in two ways, which the peers cannot do in one pass"
            )
    return tree
