"""Input files of a given size, generated or grown from a real log, and cached."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from random import Random

import pyarrow

from loadtest import WORK_DIR, LoadTestError
from loadtest.cache import fingerprint, remembered, whole_or_absent
from loadtest.generators import GENERATORS
from loadtest.growth import varied_copies, varied_text_copies
from loadtest.layouts import CEF_HEADER, LAYOUTS, MIXED_PARTS, PATTERNS, Layout
from loadtest.matching import Binding, Record, bind_columns, rival_keys
from loadtest.pairs import Enclosure, enclosures
from loadtest.report import progress
from loadtest.schema import Schema, parse_schema
from loadtest.units import megabytes

_PACKAGE = Path(__file__).parent
_SAMPLE_RECORDS = 20_000
_TELLING_LINES = 2000


@dataclass(frozen=True)
class Workload:
    """A file with a record on each line, and the table that it is to become."""

    name: str
    path: Path
    rows: int
    bindings: tuple[Binding, ...]
    layout: Layout = Layout.JSON
    # Of the keys that fill a column, where the layout has pairs.
    enclosures: Mapping[str, Enclosure] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        return tuple(binding.column for binding in self.bindings)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def title(self) -> str:
        return f"{self.name}, {megabytes(self.size)}"

    @property
    def identity(self) -> str:
        """The same wherever the file is. A cached file's name says what it was made from."""
        return repr(replace(self, path=Path(self.path.name)))

    def head(self, rows: int, folder: Path) -> "Workload":
        """The first rows alone, as a file in `folder`."""
        rows, path = min(rows, self.rows), folder / self.path.name
        path.write_bytes(b"".join(islice(read_lines(self.path), _header_lines(self.layout) + rows)))
        return replace(self, path=path, rows=rows)

    def split_by_format(self, folder: Path) -> list["Workload"]:
        """The lines of a mixed log, as a file in `folder` for each format."""
        parts = []
        for name, start in MIXED_PARTS.items():
            (folder / name).write_bytes(b"".join(filter(re.compile(start).match, read_lines(self.path))))
            parts.append(_described(name, folder / name, bundled_schema(name), layout_of(name)))
        return parts


def layout_of(name: str) -> Layout:
    return LAYOUTS.get(name, Layout.JSON)


def generated(name: str, size: int, seed: int) -> Workload:
    lines = (line.encode() for line in GENERATORS[name](Random(seed)))
    # Known by its first lines, so that a change to one generator does not make every input anew.
    first = list(islice(lines, _TELLING_LINES))
    path = _cached_input(name, chain(first, lines), size, fingerprint(first, code=[]))
    return _remembered(name, path, bundled_schema(name), layout_of(name))


def from_file(source: Path, schema: Schema, size: int, seed: int, layout: Layout = Layout.JSON) -> Workload:
    status, name, rng = source.stat(), _log_name(source), Random(seed)
    recipe = (seed, source.resolve(), status.st_size, status.st_mtime_ns, schema, layout)
    lines = _grown_json(source, schema, rng) if layout is Layout.JSON else _grown_text(source, layout, rng)
    path = _cached_input(name, lines, size, fingerprint(recipe, ["workload.py", "growth.py", "matching.py"]))
    return _remembered(name, path, schema, layout)


def from_folder(folder: Path, size: int, seed: int, is_wanted: Callable[[str], bool]) -> list[Workload]:
    """The logs in `folder` that have a schema of the same name in `schemas/`."""
    logs = {_log_name(path): path for path in sorted(folder.iterdir())}
    sources = {name: path for name, path in logs.items() if _schema_path(name).exists() and is_wanted(name)}
    if not sources:
        raise LoadTestError(f"no file in {folder} is named after a schema in {_PACKAGE / 'schemas'}")
    return [
        from_file(source, bundled_schema(name), size, seed, layout_of(name))
        for name, source in sources.items()
    ]


def read_lines(path: Path) -> Iterator[bytes]:
    """The lines that are not blank, each with its line end. `.zst` and `.gz` are inflated."""
    with io.BufferedReader(pyarrow.input_stream(path), buffer_size=1 << 20) as stream:
        for line in stream:
            if not line.isspace():
                yield line if line.endswith(b"\n") else line + b"\n"


def _log_name(path: Path) -> str:
    return path.name.partition(".")[0]


def _schema_path(name: str) -> Path:
    return _PACKAGE / "schemas" / f"{name}.txt"


def bundled_schema(name: str) -> Schema:
    return parse_schema(_schema_path(name).read_text())


def _sample(path: Path) -> list[Record]:
    try:
        records = [json.loads(line) for line in islice(read_lines(path), _SAMPLE_RECORDS)]
    except ValueError as error:
        raise LoadTestError(f"{path} must hold one JSON object a line: {error}") from error
    if not records or not all(isinstance(record, dict) for record in records):
        raise LoadTestError(f"{path} must hold one JSON object a line")
    return records


def _grown_json(source: Path, schema: Schema, rng: Random) -> Iterator[bytes]:
    sample = _sample(source)
    rivals = rival_keys(schema, sample)
    yield from _without_keys(read_lines(source), rivals)
    for copy in varied_copies(b"".join(_without_keys(read_lines(source), rivals)), sample, rng):
        yield from io.BytesIO(copy)


def _grown_text(source: Path, layout: Layout, rng: Random) -> Iterator[bytes]:
    """Leaves out malformed lines, which the tools would each treat in their own way."""
    lines = list(filter(re.compile(PATTERNS.get(layout, "").encode()).match, read_lines(source)))
    yield from lines
    for copy in varied_text_copies(b"".join(lines[_header_lines(layout) :]), rng):
        yield from io.BytesIO(copy)


def _header_lines(layout: Layout) -> int:
    return int(layout is Layout.CSV)


def _without_keys(lines: Iterable[bytes], keys: set[str]) -> Iterable[bytes]:
    """Renames `keys` so that no tool reads them: DuckDB cannot read two that differ only in case."""
    if not keys:
        return lines
    pattern = re.compile(rb'"(%b)"(?=\s*:)' % b"|".join(re.escape(key.encode()) for key in keys))
    return (pattern.sub(rb'"\1_unused"', line) for line in lines)


def _cached_input(name: str, lines: Iterator[bytes], size: int, recipe: str) -> Path:
    path = WORK_DIR / "inputs" / f"{name}-{size}-{recipe}.log"
    if not path.exists():
        progress(f"writing {path}")
        with whole_or_absent(path) as partial, partial.open("wb") as file:
            written = 0
            while written < size:
                written += file.write(next(lines))
    return path


def _remembered(name: str, path: Path, schema: Schema, layout: Layout) -> Workload:
    recipe = fingerprint((path.name, schema), ["workload.py", "matching.py", "pairs.py"])
    return replace(
        remembered(f"workload-{recipe}", lambda: _described(name, path, schema, layout)), path=path
    )


def _described(name: str, path: Path, schema: Schema, layout: Layout) -> Workload:
    rows = sum(1 for _ in read_lines(path)) - _header_lines(layout)
    bindings = bind_columns(schema, _sample(path) if layout is Layout.JSON else [])
    if layout not in (Layout.PAIRS, Layout.CEF):
        return Workload(name, path, rows, bindings, layout)
    found = enclosures(line.decode() for line in islice(read_lines(path), _SAMPLE_RECORDS))
    keys = [column.name for column in schema if layout is Layout.PAIRS or column.name not in CEF_HEADER]
    unseen = {key: Enclosure(f" {key}=", " ") for key in keys}
    return Workload(name, path, rows, bindings, layout, {key: (unseen | found)[key] for key in keys})
