"""What the two peers that speak SQL share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from loadtest.layouts import DASHED, Layout
from loadtest.matching import Binding
from loadtest.peers.peer import KeyTree, Peer
from loadtest.schema import Column, Kind
from loadtest.sql import identifier
from loadtest.workload import Workload


class SqlPeer(Peer):
    types: ClassVar[Mapping[Kind, str]]
    struct_type: ClassVar[str]

    @abstractmethod
    def readers(self, workload: Workload) -> Mapping[str, str]:
        """A query for each."""

    @abstractmethod
    def converted(self, text: str, kind: Kind, layout: Layout) -> str:
        """An expression that gives the text its type, or null if it is empty or `-`."""

    def json_types(self, tree: KeyTree) -> dict[str, str]:
        return {
            key: self.types[inner.column.kind]
            if isinstance(inner, Binding)
            else f"{self.struct_type}({declarations(self.json_types(inner))})"
            for key, inner in tree.items()
        }

    def cell_types(self, workload: Workload, names: list[str]) -> dict[str, str]:
        """For a reader of delimited text: each column's own type, where the reader can parse it."""
        kinds = {
            column.name: column.kind
            for column in workload.schema
            if not _needs_converting(column, workload.layout)
        }
        return {name: self.types[kinds.get(name, Kind.STRING)] for name in names}

    def select_cells(self, workload: Workload, source: str, ready: Mapping[str, str] = {}) -> str:
        """From a `source` that has the `cell_types`. The `ready` columns have expressions of their own."""
        cells = {column.name: f"source.{identifier(column.name)}" for column in workload.schema}
        converted = {
            column.name: self._typed(cells[column.name], column, workload.layout)
            for column in workload.schema
            if _needs_converting(column, workload.layout)
        }
        return _select(cells | converted | dict(ready), source)

    def select_texts(self, workload: Workload, texts: Mapping[str, str], source: str) -> str:
        """From an expression for each column's text."""
        layout = workload.layout
        return _select(
            {each.name: self._typed(texts[each.name], each, layout) for each in workload.schema}, source
        )

    def _typed(self, text: str, column: Column, layout: Layout) -> str:
        if column.kind is not Kind.STRING:
            return self.converted(text, column.kind, layout)
        return f"nullif({text}, '-')" if (layout, column.name) in DASHED else text


def declarations(types: Mapping[str, str]) -> str:
    return ", ".join(f"{identifier(key)} {sql_type}" for key, sql_type in types.items())


def select_fields(workload: Workload, source: str) -> str:
    """From a `source` that has the `json_types`."""
    paths = {each.column.name: ".".join(map(identifier, each.path)) for each in workload.bindings}
    return _select({name: f"source.{path}" for name, path in paths.items()}, source)


def _select(expressions: Mapping[str, str], source: str) -> str:
    columns = ", ".join(f"{expression} AS {identifier(name)}" for name, expression in expressions.items())
    return f"SELECT {columns} FROM {source} AS source"


def _needs_converting(column: Column, layout: Layout) -> bool:
    return (layout, column.name) in DASHED or (layout, column.kind) == (Layout.ACCESS, Kind.DATETIME)
