"""Inputs that cost far more than their size suggests, unless the collector takes care."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from loadtest.collector import Function

_LONG_NAME = "h" * 20_000
_MASK_SCHEMA = "a:long,k0:string,m:string"


@dataclass(frozen=True)
class Case:
    """One input, and how it is read."""

    text: str
    # Each is a row or a dead letter.
    records: int = 1
    functions: Sequence[Function] = ()
    schema: str | None = None
    parser: str = "auto"
    # Its one record gives this many rows, or else is a dead letter.
    unrolled: int | None = None
    # The text of `lookup.csv`.
    lookup: str = ""
    # It is followed as it grows, in UTF-16, in this many steps.
    appends: int = 0
    may_be_refused: bool = False

    def adds_up(self, rows: int, letters: int) -> bool:
        if letters and not self.may_be_refused:
            return False
        if self.unrolled is None:
            return rows + letters == self.records
        return (rows, letters) in {(self.unrolled, 0), (0, 1)}


# Makes an input in proportion to a size in bytes.
Shape = Callable[[int], Case]


def _lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def _mask(regex: str, replace: str = "'X'", **more: object) -> Function:
    return {"mask": {"rules": [{"regex": regex, "replace": replace}], **more}}


def _one(record: object, *functions: Function, may_be_refused: bool = False) -> Case:
    text = record + "\n" if isinstance(record, str) else _lines([record])
    return Case(text, functions=functions, schema=_MASK_SCHEMA, may_be_refused=may_be_refused)


def _pairs(size: int, value: str) -> str:
    return " ".join(f"k{index}={value}" for index in range(size // (len(value) + 8)))


def _long_name(size: int) -> Case:
    rows = size // 16
    return Case(f"#Fields: a {_LONG_NAME}\n" + "1 2\n" * rows, rows)


def _unroll_beside_a_large_field(size: int) -> Case:
    items = size // 400
    text = _lines([{"pad": "p" * (size // 4), "items": list(range(items))}])
    unroll = {"unroll": {"field": "items"}}
    return Case(text, 1, [unroll], "pad:string,items:long", unrolled=items, may_be_refused=True)


def _sparse(size: int, columns: int, *, is_declared: bool) -> Case:
    rows = size // 4
    schema = ",".join(f"c{column}:long" for column in range(columns)) if is_declared else None
    return Case(_lines({f"c{row % columns}": row} for row in range(rows)), rows, schema=schema)


def _full_last_record(size: int) -> Case:
    rows, names = size // 9, [f"c{column}" for column in range(2000)]
    text = _lines([{"c0": 1}]) * rows + _lines([dict.fromkeys(names, 1)])
    return Case(text, rows + 1, schema=",".join(f"{name}:long" for name in names))


def _bad_lines(size: int) -> Case:
    return Case("x\n" * (size // 2), size // 2, schema="a:long", parser="json", may_be_refused=True)


def _unroll_then_mask(size: int) -> Case:
    items = size // 25
    text = _lines([{"x": [{"a": item, "b": "secret1"} for item in range(items)]}])
    return Case(text, 1, [{"unroll": {"field": "x"}}, _mask(r"secret\d+")], _MASK_SCHEMA, unrolled=items)


def _many_fields(size: int) -> Mapping[str, str]:
    return {f"k{index}": "secret1" for index in range(size // 20)}


def _big_lookup(size: int) -> Case:
    rows = "".join(f"k{row},dc{row % 5},team{row % 9},{row * 7}\n" for row in range(size))
    lookup = {"lookup": {"file": "lookup.csv", "field": "k"}}
    return Case(_lines([{"k": "k1"}]), 1, [lookup], lookup="k,a,b,c\n" + rows)


def _growing_utf16(size: int) -> Case:
    rows = size // 4
    return Case(_lines({"n": row, "s": "é" * 5} for row in range(rows)), rows, appends=max(1, size // 50_000))


SHAPES: Mapping[str, Shape] = {
    "A long name in a header": _long_name,
    "`unroll` beside a large field": _unroll_beside_a_large_field,
    "Sparse rows, 500 inferred columns": lambda size: _sparse(size, 500, is_declared=False),
    "Sparse rows, 2,000 columns": lambda size: _sparse(size, 2000, is_declared=True),
    "A last record that fills 2,000 columns": _full_last_record,
    "Short bad lines": _bad_lines,
    "`unroll`, then `mask`": _unroll_then_mask,
    "`mask` of many fields": lambda size: _one(_many_fields(size), _mask(r"secret\d+", "k0.length")),
    "`mask` of one pair among many": lambda size: _one(
        _pairs(size, "secret1"), _mask(r"secret\d+", fields=["k0"])
    ),
    "`mask` of pairs in an escaped value": lambda size: _one(
        {"a": 1, "m": 'pw="abc" ' * (size // 24)}, _mask(r'pw=\\"\w+')
    ),
    "`mask` whose pattern reads on": lambda size: _one({"m": "1" * (size // 4)}, _mask(r"\w+@\w+|\d")),
    "`mask` with a long replacement": lambda size: _one(
        {"a": 1, "m": "1 " * (size // 4)}, _mask(r"\d", "m"), may_be_refused=True
    ),
    "`parser` of many pairs": lambda size: _one(
        {"m": _pairs(size // 2, "1"), **{f"z{index}": 1 for index in range(size // 24)}},
        {"parser": {"type": "kv", "source_field": "m"}},
    ),
    "A large lookup": _big_lookup,
    "A growing file in UTF-16": _growing_utf16,
}
