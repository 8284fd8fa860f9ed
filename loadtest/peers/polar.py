"""Polars. Its statement is a lazy plan, serialized."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

import polars as pl

from loadtest import layouts
from loadtest.layouts import Layout
from loadtest.matching import Binding
from loadtest.peers.peer import KeyTree, Peer, key_tree
from loadtest.schema import Column, Kind
from loadtest.workload import Workload

# It has no type for a GUID, and is let off parsing one. An array or object read as String stays JSON.
_TYPES: dict[Kind, pl.DataType] = {
    Kind.BOOL: pl.Boolean(),
    Kind.INT: pl.Int32(),
    Kind.LONG: pl.Int64(),
    Kind.REAL: pl.Float64(),
    Kind.STRING: pl.String(),
    Kind.DATETIME: pl.Datetime("us", "UTC"),
    Kind.GUID: pl.String(),
    Kind.DYNAMIC: pl.String(),
}
_LINE = pl.col("line")

_Reader = Callable[[Workload], pl.LazyFrame]


class Polars(Peer):
    name = "Polars"
    # The engine, and the rows of a group.
    writers: ClassVar[Mapping[str, tuple[str, int | None]]] = {
        "streaming": ("streaming", None),
        "streaming, small row groups": ("streaming", 16_384),
        "in memory": ("in-memory", None),
    }

    def version(self) -> str:
        return f"Polars {version('polars')}"

    def readers(self, workload: Workload) -> Mapping[str, _Reader]:
        return _READERS.get(workload.layout, {})

    def statement(self, workload: Workload, reader: str, writer: str, destination: Path) -> str:
        engine, rows = self.writers[writer]
        plan = self.readers(workload)[reader](workload).sink_parquet(
            destination, compression_level=1, statistics=False, row_group_size=rows, lazy=True
        )
        return f"{engine} {b64encode(plan.serialize()).decode()}"


def _json(workload: Workload, times_as_text: bool = False) -> pl.LazyFrame:
    def is_text(binding: Binding) -> bool:
        # Its reader refuses a number in quotes.
        return times_as_text if binding.column.kind is Kind.DATETIME else binding.is_quoted

    def types(tree: KeyTree) -> dict[str, pl.DataType]:
        return {
            key: _TYPES[Kind.STRING if is_text(inner) else inner.column.kind]
            if isinstance(inner, Binding)
            else pl.Struct(types(inner))
            for key, inner in tree.items()
        }

    def field(binding: Binding) -> pl.Expr:
        value = pl.col(binding.path[0])
        for key in binding.path[1:]:
            value = value.struct.field(key)
        return _typed(value, binding.column, Layout.JSON) if is_text(binding) else value

    records = pl.scan_ndjson(workload.path, schema=types(key_tree(workload.bindings)))
    return records.select(field(binding).alias(binding.column.name) for binding in workload.bindings)


def _csv(workload: Workload) -> pl.LazyFrame:
    types = {column.name: _TYPES[column.kind] for column in workload.schema}
    return pl.scan_csv(workload.path, schema=types, has_header=False, skip_lines=1)


def _by_pattern(workload: Workload) -> pl.LazyFrame:
    groups = _LINE.str.extract_groups(layouts.PATTERNS[workload.layout])
    return _select(workload, pl.scan_lines(workload.path).select(groups).unnest("line"))


def _access_cells(workload: Workload) -> pl.LazyFrame:
    numbers = {column.name: _TYPES[column.kind] for column in workload.schema if column.kind is Kind.LONG}
    types = dict.fromkeys(layouts.ACCESS_CELLS, _TYPES[Kind.STRING]) | numbers
    cells = pl.scan_csv(
        workload.path, schema=types, has_header=False, separator=" ", null_values={"bytes": "-"}
    )
    time = (pl.col("day") + pl.col("zone")).str.to_datetime(layouts.ACCESS_CELLS_TIME, time_unit="us")
    return cells.with_columns(timestamp=time).select(column.name for column in workload.schema)


def _syslog_words(workload: Workload) -> pl.LazyFrame:
    words = _split(pl.scan_lines(workload.path), " ", ["pri", *layouts.SYSLOG_WORDS, "message"])
    return _select(workload, words.with_columns(pl.col("pri").str.strip_prefix("<").str.strip_suffix(">1")))


def _pairs_by_pattern(workload: Workload) -> pl.LazyFrame:
    values = {key: _LINE.str.extract(enclosure.pattern) for key, enclosure in workload.enclosures.items()}
    return _select(workload, _with_pairs(workload).with_columns(**values))


def _pairs_by_search(workload: Workload) -> pl.LazyFrame:
    values = {
        key: _LINE.str.splitn(each.opener, 2).struct[1].str.splitn(each.closer, 2).struct[0]
        if each.closer
        else _LINE.str.extract(each.pattern)
        for key, each in workload.enclosures.items()
    }
    return _select(workload, _with_pairs(workload).with_columns(**values))


def _pairs_as_json(workload: Workload) -> pl.LazyFrame:
    # One pass of plain replacements, which is quicker than a pattern. The first key has no space before it.
    joints = {
        f"{before} {key}={after}": f'","{key}":"'
        for key in workload.enclosures
        for before in ('"', "")
        for after in ('"', "")
    }
    members = (" " + pl.col("pairs").str.strip_suffix('"')).str.replace_many(joints, leftmost=True)
    shape = pl.Struct(dict.fromkeys(workload.enclosures, pl.String))
    record = ('{"":"' + members + '"}').str.json_decode(shape)
    return _select(workload, _with_pairs(workload).with_columns(pairs=record).unnest("pairs"))


def _with_pairs(workload: Workload) -> pl.LazyFrame:
    """Each `line`, its `pairs` and any header's fields."""
    lines = pl.scan_lines(workload.path)
    if workload.layout is Layout.CEF:
        return _split(lines, "|", ["prefix", *layouts.CEF_HEADER, "pairs"])
    return lines.with_columns(pairs=_LINE)


def _split(lines: pl.LazyFrame, separator: str, names: list[str]) -> pl.LazyFrame:
    return lines.with_columns(
        parts=_LINE.str.splitn(separator, len(names)).struct.rename_fields(names)
    ).unnest("parts")


def _select(workload: Workload, texts: pl.LazyFrame) -> pl.LazyFrame:
    return texts.select(_typed(pl.col(column.name), column, workload.layout) for column in workload.schema)


def _typed(text: pl.Expr, column: Column, layout: Layout) -> pl.Expr:
    match column.kind, layout:
        case Kind.DATETIME, Layout.CEF:
            return text.cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
        case Kind.DATETIME, Layout.ACCESS:
            return text.str.to_datetime(layouts.ACCESS_TIME, time_unit="us")
        case Kind.DATETIME, _:
            # A format that ends in a plain Z has a fast parser. The generators write no other zone.
            utc = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="us", cache=False)
            return utc.dt.replace_time_zone("UTC")
        case Kind.BOOL, _:
            return text == "true"
        case Kind.STRING, _ if (layout, column.name) in layouts.DASHED:
            return pl.when(text != "-").then(text)
        case _:
            return text.cast(_TYPES[column.kind], strict=False)


_PAIR_READERS = {
    "search for each key": _pairs_by_search,
    "regexp for each key": _pairs_by_pattern,
    "rewritten as JSON": _pairs_as_json,
}
_READERS: dict[Layout, Mapping[str, _Reader]] = {
    Layout.JSON: {
        "scan_ndjson": _json,
        "scan_ndjson, then times": lambda each: _json(each, times_as_text=True),
    },
    Layout.CSV: {"scan_csv": _csv},
    Layout.ACCESS: {"scan_csv": _access_cells, "regexp": _by_pattern},
    Layout.SYSLOG: {"split": _syslog_words, "regexp": _by_pattern},
    Layout.GROK: {"regexp": _by_pattern},
    Layout.PAIRS: _PAIR_READERS,
    Layout.CEF: _PAIR_READERS,
}
