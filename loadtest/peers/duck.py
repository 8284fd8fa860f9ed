"""DuckDB."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

from loadtest import layouts
from loadtest.layouts import Layout
from loadtest.pairs import Enclosure
from loadtest.peers.peer import key_tree
from loadtest.peers.sql_peer import SqlPeer, select_fields
from loadtest.schema import Kind
from loadtest.sql import identifier, literal
from loadtest.workload import Workload

_SETTINGS = ("FORMAT parquet", "COMPRESSION zstd", "COMPRESSION_LEVEL 1", "WRITE_BLOOM_FILTER false")


class DuckDB(SqlPeer):
    name = "DuckDB"
    struct_type = "STRUCT"
    types: ClassVar = {
        Kind.BOOL: "BOOLEAN",
        Kind.INT: "INTEGER",
        Kind.LONG: "BIGINT",
        Kind.REAL: "DOUBLE",
        Kind.STRING: "VARCHAR",
        # TIMESTAMP is no faster, and drops a time's offset.
        Kind.DATETIME: "TIMESTAMPTZ",
        Kind.GUID: "UUID",
        Kind.DYNAMIC: "JSON",
    }
    writers: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "small row groups": ("ROW_GROUP_SIZE 8192",),
        "large row groups": (),
        "no dictionary": ("DICTIONARY_SIZE_LIMIT 0",),
        "small groups, no dictionary": ("ROW_GROUP_SIZE 8192", "DICTIONARY_SIZE_LIMIT 0"),
    }

    def version(self) -> str:
        return f"DuckDB {version('duckdb')}"

    def statement(self, workload: Workload, reader: str, writer: str, destination: Path) -> str:
        settings = ", ".join(_SETTINGS + self.writers[writer])
        return f"COPY ({self.readers(workload)[reader]}) TO {literal(destination)} ({settings})"

    def readers(self, workload: Workload) -> dict[str, str]:
        match workload.layout:
            case Layout.JSON:
                columns = _struct(self.json_types(key_tree(workload.bindings)))
                source = (
                    f"read_json({literal(workload.path)}, format = 'newline_delimited', columns = {columns})"
                )
                return {"read_json": select_fields(workload, source)}
            case Layout.CSV:
                types = self.cell_types(workload, [column.name for column in workload.schema])
                return {"read_csv": self.select_cells(workload, _read_csv(workload, types, "header = true"))}
            case Layout.ACCESS:
                return {"regexp": self._by_pattern(workload), "read_csv": self._access_cells(workload)}
            case Layout.SYSLOG:
                return {"regexp": self._by_pattern(workload), "split": self._syslog_words(workload)}
            case Layout.GROK:
                return {"regexp": self._by_pattern(workload)}
            case Layout.PAIRS | Layout.CEF:
                return self._pair_readers(workload)
            case Layout.XML:
                texts = {column.name: _value_in_xml(column.name) for column in workload.schema}
                return {"regexp": self.select_texts(workload, texts, _lines(workload))}
            case Layout.MIXED:
                return {}

    def converted(self, text: str, kind: Kind, layout: Layout) -> str:
        if (layout, kind) == (Layout.ACCESS, Kind.DATETIME):
            return f"strptime({text}, {literal(layouts.ACCESS_TIME)})"
        if (layout, kind) == (Layout.CEF, Kind.DATETIME):
            return f"epoch_ms({text}::BIGINT)"
        # A cast that fails is slow, even as TRY_CAST.
        return f"nullif(nullif({text}, ''), '-')::{self.types[kind]}"

    def _by_pattern(self, workload: Workload) -> str:
        names = layouts.group_names(workload.layout)
        groups = f"regexp_extract(line, {literal(layouts.PATTERNS[workload.layout])}, {names})"
        texts = {name: f"found.{identifier(name)}" for name in names}
        return self.select_texts(workload, texts, f"(SELECT {groups} AS found FROM {_lines(workload)})")

    def _access_cells(self, workload: Workload) -> str:
        source = _read_csv(workload, self.cell_types(workload, list(layouts.ACCESS_CELLS)), "delim = ' '")
        time = f"strptime(day || zone, {literal(layouts.ACCESS_CELLS_TIME)})"
        return self.select_cells(workload, source, {"timestamp": time})

    def _syslog_words(self, workload: Workload) -> str:
        texts = {name: f"words[{index}]" for index, name in enumerate(layouts.SYSLOG_WORDS, start=2)}
        header_length = " + ".join(f"strlen({word}) + 1" for word in ["words[1]", *texts.values()])
        texts |= {"pri": "words[1][2:-3]", "message": f"substr(line, {header_length} + 1)"}
        source = f"(SELECT line, string_split(line, ' ') AS words FROM {_lines(workload)})"
        return self.select_texts(workload, texts, source)

    def _pair_readers(self, workload: Workload) -> dict[str, str]:
        source, header, pairs = _lines(workload), {}, "line"
        if workload.layout is Layout.CEF:
            source = f"(SELECT line, string_split(line, '|') AS parts FROM {source})"
            header = {name: f"parts[{index}]" for index, name in enumerate(layouts.CEF_HEADER, start=2)}
            pairs = "parts[-1]"
        keys = workload.enclosures
        members = rf"""regexp_replace(rtrim({pairs}, '"'), '"? ?(\w+)="?', '","\1":"', 'g')"""
        shape = _struct(dict.fromkeys(keys, "VARCHAR"))
        record = f"""from_json('{{"":"' || {members} || '"}}', to_json({shape}))"""
        by_pattern = {key: _value_by_pattern(enclosure) for key, enclosure in keys.items()}
        by_search = {key: _value_by_search(enclosure) for key, enclosure in keys.items()}
        by_json = {key: f"record.{identifier(key)}" for key in keys}
        return {
            "search for each key": self.select_texts(workload, header | by_search, source),
            "regexp for each key": self.select_texts(workload, header | by_pattern, source),
            "rewritten as JSON": self.select_texts(
                workload, header | by_json, f"(SELECT *, {record} AS record FROM {source})"
            ),
        }


def _value_by_pattern(enclosure: Enclosure) -> str:
    return f"regexp_extract(line, {literal(enclosure.pattern)}, 1)"


def _value_in_xml(name: str) -> str:
    """Of a Windows event as the generator writes it."""
    attributes = {"Provider": "<Provider Name", "ProviderGuid": " Guid", "TimeCreated": " SystemTime"}
    pattern = (
        f"{attributes[name]}='([^']*)" if name in attributes else f"<(?:Data Name='{name}'|{name})>([^<]*)"
    )
    text = f"regexp_extract(line, {literal(pattern)}, 1)"
    for entity, character in {"lt": "<", "gt": ">", "#13": "\r", "#10": "\n", "amp": "&"}.items():
        text = f"replace({text}, '&{entity};', chr({ord(character)}))"
    return text


def _value_by_search(enclosure: Enclosure) -> str:
    if not enclosure.closer:
        return _value_by_pattern(enclosure)
    return f"split_part(split_part(line, {literal(enclosure.opener)}, 2), {literal(enclosure.closer)}, 1)"


def _struct(types: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{literal(key)}: {literal(sql_type)}" for key, sql_type in types.items()) + "}"


def _read_csv(workload: Workload, types: Mapping[str, str], options: str) -> str:
    return f"read_csv({literal(workload.path)}, columns = {_struct(types)}, auto_detect = false, {options})"


def _lines(workload: Workload) -> str:
    return _read_csv(workload, {"line": "VARCHAR"}, "delim = chr(1), quote = '', escape = ''")
