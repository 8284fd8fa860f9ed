"""adxflow's rule for which field fills which column, so that the peers can be told the same."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from loadtest.schema import Column, Schema

Record = dict[str, Any]
KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Binding:
    column: Column
    path: KeyPath
    # Whether its JSON values are ever in quotes.
    is_quoted: bool = False


def bind_columns(schema: Schema, sample: Sequence[Record]) -> tuple[Binding, ...]:
    paths = _paths_by_loose_name(sample)
    quoted = {path for record in sample for path, value in walk_fields(record) if isinstance(value, str)}
    chosen = {column: _choose_path(column, paths) for column in schema}
    return tuple(Binding(column, path, path in quoted) for column, path in chosen.items())


def rival_keys(schema: Schema, sample: Iterable[Record]) -> set[str]:
    """Top-level keys that fill no column but loosely match one, as `ProcessID` does beside `ProcessId`."""
    paths = _paths_by_loose_name(sample)
    chosen = {_choose_path(column, paths) for column in schema}
    matching = {path for column in schema for path in paths.get(_loose_name(column.name), ())}
    return {path[0] for path in matching - chosen if len(path) == 1}


def _choose_path(column: Column, paths: dict[str, set[KeyPath]]) -> KeyPath:
    candidates = paths.get(_loose_name(column.name), set())
    # The exact name wins if it is one of several. If not, it finds nothing, which is what a tie fills.
    return next(iter(candidates)) if len(candidates) == 1 else (column.name,)


def _paths_by_loose_name(sample: Iterable[Record]) -> dict[str, set[KeyPath]]:
    paths: dict[str, set[KeyPath]] = {}
    for path in {path for record in sample for path, _ in walk_fields(record)}:
        paths.setdefault(_loose_name("".join(path)), set()).add(path)
    return paths


def walk_fields(record: Record, parent: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    """Every field of a record, nested objects' fields included."""
    for key, value in record.items():
        path = (*parent, key)
        yield path, value
        if isinstance(value, dict):
            yield from walk_fields(value, path)


def _loose_name(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
