"""ClickHouse, embedded through chdb."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

from loadtest import layouts, sql
from loadtest.layouts import Layout
from loadtest.pairs import Enclosure
from loadtest.peers.peer import key_tree
from loadtest.peers.sql_peer import SqlPeer, declarations, select_fields
from loadtest.schema import Kind
from loadtest.workload import Workload

_SETTINGS = (
    "max_threads = 1",
    "input_format_parallel_parsing = 0",
    "output_format_parquet_parallel_encoding = 0",
    # No slower than the default, mmap, which would count the input as resident memory.
    "storage_file_read_method = 'pread'",
    "date_time_input_format = 'best_effort'",
    "input_format_defaults_for_omitted_fields = 0",
    "input_format_with_names_use_header = 0",
    "output_format_parquet_compression_method = 'zstd'",
    "output_format_compression_level = 1",
    # Extras that a plain conversion has no use for.
    "output_format_parquet_write_bloom_filter = 0",
    "output_format_parquet_write_page_index = 0",
    "output_format_parquet_write_checksums = 0",
)
_SMALL_GROUPS = ("max_block_size = 8192", "output_format_parquet_row_group_size = 8192")
_NO_DICTIONARY = ("output_format_parquet_max_dictionary_size = 0",)
_SPACE_DELIMITED = "format_custom_escaping_rule = 'CSV', format_custom_field_delimiter = ' '"
_SYSLOG_TEMPLATE = Path(__file__).with_name("syslog.template")


class ClickHouse(SqlPeer):
    name = "ClickHouse"
    struct_type = "Tuple"
    # Nullable costs time, so text goes without it. An array or object read as String keeps its source text.
    types: ClassVar = {
        Kind.BOOL: "Nullable(Bool)",
        Kind.INT: "Nullable(Int32)",
        Kind.LONG: "Nullable(Int64)",
        Kind.REAL: "Nullable(Float64)",
        Kind.STRING: "String",
        Kind.DATETIME: "Nullable(DateTime64(6, 'UTC'))",
        Kind.GUID: "Nullable(UUID)",
        Kind.DYNAMIC: "String",
    }
    writers: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "small groups, no dictionary": _SMALL_GROUPS + _NO_DICTIONARY,
        "small row groups": _SMALL_GROUPS,
        "large row groups": (),
        "no dictionary": _NO_DICTIONARY,
    }

    def version(self) -> str:
        return f"ClickHouse (chdb-core {version('chdb-core')})"

    def statement(self, workload: Workload, reader: str, writer: str, destination: Path) -> str:
        return (
            f"SET {', '.join(_SETTINGS + self.writers[writer])}; "
            f"{self.readers(workload)[reader]} INTO OUTFILE {_literal(destination)} FORMAT Parquet"
        )

    def readers(self, workload: Workload) -> dict[str, str]:
        match workload.layout:
            case Layout.JSON:
                types = self.json_types(key_tree(workload.bindings))
                return {"JSONEachRow": select_fields(workload, _file(workload, "JSONEachRow", types))}
            case Layout.CSV:
                types = self.cell_types(workload, [column.name for column in workload.schema])
                return {"CSV": self.select_cells(workload, _file(workload, "CSVWithNames", types))}
            case Layout.ACCESS:
                return {"CustomSeparated": self._access_cells(workload), "Regexp": self._by_pattern(workload)}
            case Layout.SYSLOG:
                return {
                    "Template": self._syslog_template(workload),
                    "split": self._syslog_words(workload),
                    "Regexp": self._by_pattern(workload),
                }
            case Layout.GROK:
                return {"Regexp": self._by_pattern(workload), "extractGroups": self._by_groups(workload)}
            case Layout.PAIRS | Layout.CEF:
                return self._pair_readers(workload)
            case Layout.MIXED | Layout.XML:
                return {}

    def converted(self, text: str, kind: Kind, layout: Layout) -> str:
        match kind, layout:
            case Kind.DATETIME, Layout.ACCESS:
                return _parsed_time(text, layouts.ACCESS_TIME)
            case Kind.DATETIME, Layout.CEF:
                return f"fromUnixTimestamp64Milli(toInt64({text}), 'UTC')"
            case Kind.DATETIME, _:
                return f"parseDateTime64BestEffortOrNull({text}, 6, 'UTC')"
            case _:
                return f"to{self.types[kind].removeprefix('Nullable(').rstrip(')')}OrNull({text})"

    def _by_pattern(self, workload: Workload) -> str:
        source = _file(workload, "Regexp", self.cell_types(workload, layouts.group_names(workload.layout)))
        pattern = _literal(layouts.PATTERNS[workload.layout])
        return f"SET format_regexp = {pattern}; {self.select_cells(workload, source)}"

    def _by_groups(self, workload: Workload) -> str:
        groups = f"extractGroups(line, {_literal(layouts.PATTERNS[workload.layout])})"
        names = layouts.group_names(workload.layout)
        texts = {name: f"{groups}[{index}]" for index, name in enumerate(names, start=1)}
        return self.select_texts(workload, texts, _lines(workload))

    def _access_cells(self, workload: Workload) -> str:
        source = _file(workload, "CustomSeparated", self.cell_types(workload, list(layouts.ACCESS_CELLS)))
        time = _parsed_time("concat(day, zone)", layouts.ACCESS_CELLS_TIME)
        return f"SET {_SPACE_DELIMITED}; {self.select_cells(workload, source, {'timestamp': time})}"

    def _syslog_template(self, workload: Workload) -> str:
        # Its parser of times would read on past the space.
        types = self.cell_types(workload, ["pri", *layouts.SYSLOG_WORDS, "message"]) | {"timestamp": "String"}
        time = self.converted("source.timestamp", Kind.DATETIME, Layout.SYSLOG)
        query = self.select_cells(workload, _file(workload, "Template", types), {"timestamp": time})
        template = _literal(_SYSLOG_TEMPLATE)
        return f"SET format_template_row = {template}, format_template_rows_between_delimiter = ''; {query}"

    def _syslog_words(self, workload: Workload) -> str:
        names = [*layouts.SYSLOG_WORDS, "message"]
        words = f"splitByChar(' ', line, {len(names) + 1})"
        texts = {name: f"{words}[{index}]" for index, name in enumerate(names, start=2)}
        query = self.select_texts(
            workload, texts | {"pri": f"substring({words}[1], 2, -2)"}, _lines(workload)
        )
        return f"SET splitby_max_substrings_includes_remaining_string = 1; {query}"

    def _pair_readers(self, workload: Workload) -> dict[str, str]:
        header, pairs = {}, "line"
        if workload.layout is Layout.CEF:
            parts = "splitByChar('|', line)"
            header = {name: f"{parts}[{index}]" for index, name in enumerate(layouts.CEF_HEADER, start=2)}
            pairs = f"{parts}[-1]"
        keys = workload.enclosures
        by_pattern = {key: f"extract(line, {_literal(each.pattern)})" for key, each in keys.items()}
        # The other two ways end an unquoted value at its first space.
        closed = {key: enclosure for key, enclosure in keys.items() if enclosure.closer}
        ways = {
            "extractKeyValuePairs": {
                key: f"""extractKeyValuePairs({pairs}, '=', ' ', '"')[{_literal(key)}]""" for key in closed
            },
            "search for each key": {key: _value_by_search(enclosure) for key, enclosure in closed.items()},
            "regexp for each key": {},
        }
        return {
            name: self.select_texts(workload, header | by_pattern | texts, _lines(workload))
            for name, texts in ways.items()
        }


def _value_by_search(enclosure: Enclosure) -> str:
    found = f"position(line, {_literal(enclosure.opener)})"
    start = f"{found} + {len(enclosure.opener)}"
    end = f"position(concat(line, ' '), {_literal(enclosure.closer)}, {start})"
    return f"substring(line, {start}, ({found} > 0) * ({end} - ({start})))"


def _literal(text: object) -> str:
    return sql.literal(str(text).replace("\\", "\\\\"))


def _parsed_time(text: str, strptime_format: str) -> str:
    mysql_format = strptime_format.replace("%M", "%i").replace("%S", "%s")
    # It would write a DateTime as a plain number.
    return f"toDateTime64(parseDateTime({text}, {_literal(mysql_format)}, 'UTC'), 3, 'UTC')"


def _file(workload: Workload, format_name: str, types: Mapping[str, str]) -> str:
    return f"file({_literal(workload.path)}, {format_name}, {_literal(declarations(types))})"


def _lines(workload: Workload) -> str:
    return _file(workload, "LineAsString", {"line": "String"})
