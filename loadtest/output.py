"""Reads a run's Parquet files back and checks them against another tool's."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from pyarrow import parquet

from loadtest import LoadTestError
from loadtest.schema import Column, Kind
from loadtest.sql import identifier
from loadtest.workload import Workload

# Removes the differences that Kusto would not see: it has no null string, and it parses GUIDs and
# dynamic text, in which 1.0 is 1.
_CANONICAL_FORMS = {
    Kind.STRING: "coalesce({}, '')",
    Kind.DATETIME: "epoch_us({})",
    Kind.DYNAMIC: r"regexp_replace(json(nullif({}::VARCHAR, '')), '\.0([],}}])', '\1', 'g')",
    Kind.GUID: "{}::UUID",
}


@dataclass(frozen=True)
class Output:
    """The checksums ignore the order of rows and how they are split into files."""

    tool: str
    size: int
    checksums: dict[str, int]

    def require_same_cells(self, reference: "Output") -> None:
        differing = [
            name for name, checksum in self.checksums.items() if checksum != reference.checksums[name]
        ]
        if differing:
            raise LoadTestError(f"{self.tool} and {reference.tool} disagree on {', '.join(differing)}")


# By the workload and the files' digests. Most runs write the same bytes as the one before.
_ALREADY_READ: dict[tuple[object, ...], Output] = {}


def output_folder(run_folder: Path) -> Path:
    return run_folder / "out"


def count_rows(files: Iterable[Path]) -> int:
    return sum(parquet.read_metadata(file).num_rows for file in files)


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def parquet_files(run_folder: Path) -> list[Path]:
    return list(output_folder(run_folder).rglob("*.parquet"))


def read_output(tool: str, workload: Workload, run_folder: Path) -> Output:
    if not (files := parquet_files(run_folder)):
        raise LoadTestError(f"{tool} wrote no Parquet file for {workload.name}")
    key = (workload.identity, *sorted(hashlib.sha256(file.read_bytes()).digest() for file in files))
    if key not in _ALREADY_READ:
        with connect() as connection, _reading(tool, workload):
            table = connection.read_parquet([str(file) for file in files])
            _ALREADY_READ[key] = checked_output(
                tool, workload, table, sum(file.stat().st_size for file in files)
            )
    return replace(_ALREADY_READ[key], tool=tool)


def checked_output(tool: str, workload: Workload, table: duckdb.DuckDBPyRelation, size: int) -> Output:
    """Fails unless the table has the workload's columns and a row for each of its lines."""
    names = [column.name for column in workload.schema]
    if table.columns != names:
        raise LoadTestError(f"{tool} wrote the columns {table.columns}, not {names}")
    hashes = ", ".join(
        f"hash({_canonical_cell(each)}) AS {identifier(each.name)}" for each in workload.schema
    )
    cells = [identifier(name) for name in names]
    # The last sum catches right values in the wrong rows.
    sums = ", ".join(f"sum({each})" for each in [*cells, f"hash({', '.join(cells)})"])
    with _reading(tool, workload):
        [(rows, *checksums)] = table.project(hashes).aggregate(f"count(*), {sums}").fetchall()
    if rows != workload.rows:
        raise LoadTestError(f"{tool} wrote {rows:,} rows for the {workload.rows:,} lines of {workload.name}")
    labels = [*(f"`{name}`" for name in names), "whole rows"]
    return Output(tool, size, dict(zip(labels, checksums, strict=True)))


@contextmanager
def _reading(tool: str, workload: Workload) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise LoadTestError(f"cannot read what {tool} made of {workload.name}: {error}") from error


def _canonical_cell(column: Column) -> str:
    return _CANONICAL_FORMS.get(column.kind, "{}").format(identifier(column.name))
