"""Every Kusto type in every format, and each Parquet setting, as pyarrow and fastavro read them."""

import gzip
import io
import json
import math
import zlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from program import Adxflow, Row

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Each column is named after its type. The values are spelt as JSON text has them.
VALUES: dict[str, list[Any]] = {
    "bool": [True, False],
    "int": [-(2**31), 2**31 - 1, 0],
    "long": [-(2**63), 2**63 - 1, 9007199254740993],
    "real": [1845541179.654398, 1046.8333333333335, -0.0, 5e-324, "NaN", "-Infinity"],
    "decimal": ["1234567890123456789012345678.901234", "-0.1"],
    "string": ["", " a,b ", '"\\\r\n\0é😀', "long " * 30],
    "datetime": [
        "0001-01-01T00:00:00.0000000Z",
        "1969-12-31T23:59:59.9999990Z",
        "9999-12-31T23:59:59.9999990Z",
    ],
    "timespan": ["1.02:03:04.0000005", "-00:00:01"],
    "guid": ["00112233-4455-6677-8899-aabbccddeeff"],
    "dynamic": [["a", 'b,"c'], {"k": None}, "text", 1.5],
}
CODECS = {
    "parquet": ["zstd", "gzip", "snappy", "brotli", "lz4", "none"],
    "avro": ["zstd", "deflate", "snappy", "none"],
    "json": ["gzip", "none"],
    "multijson": ["gzip", "none"],
    "csv": ["gzip", "none"],
}


def events(types: list[str], count: int = 8_000) -> list[Row]:
    """Enough for several chunks, with a null after each round of a column's values."""
    cycles = {name: [*VALUES[name], None] for name in types}
    return [{"n": n} | {name: cycle[n % len(cycle)] for name, cycle in cycles.items()} for n in range(count)]


def convert(adxflow: Adxflow, rows: list[Row], schema: str, **properties: Any) -> Path:
    target = {"name": "t", "properties": {"out": "out", "schema": schema, **properties}}
    (adxflow.folder / "config.yml").write_text(json.dumps({"targets": [target]}))
    adxflow.run("run", adxflow.write_input(rows), "-c", "config.yml")
    [file] = adxflow.folder.glob("out/events/*")
    return file


def schema_of(types: list[str]) -> str:
    return ",".join(["n:long", *(f"{name}:{name}" for name in types)])


def text_of(file: Path) -> bytes:
    if file.suffix != ".gz":
        return file.read_bytes()
    member = zlib.decompressobj(wbits=31)
    text = member.decompress(file.read_bytes())
    assert member.eof
    assert not member.unused_data
    return text


def from_binary(name: str, cell: Any) -> Any:
    """A cell of Parquet or Avro, in the spelling of `VALUES`."""
    match cell:
        case datetime():
            return f"{cell.replace(tzinfo=None).isoformat(timespec='microseconds')}0Z"
        case UUID():
            return str(cell)
        case float() if not math.isfinite(cell):
            return json.dumps(cell)
        case str() if name == "dynamic":
            return json.loads(cell)
    return cell


def read_parquet(file: Path, _: list[str]) -> list[Row]:
    rows = pq.read_table(file, page_checksum_verification=True).to_pylist()
    return [{name: from_binary(name, cell) for name, cell in row.items()} for row in rows]


def read_avro(file: Path, _: list[str]) -> list[Row]:
    rows: list[Any] = list(fastavro.reader(io.BytesIO(file.read_bytes())))
    return [{name: from_binary(name, cell) for name, cell in row.items()} for row in rows]


def read_json(file: Path, names: list[str]) -> list[Row]:
    return [dict.fromkeys(names) | json.loads(line) for line in text_of(file).splitlines()]


def read_multijson(file: Path, names: list[str]) -> list[Row]:
    return [dict.fromkeys(names) | row for row in json.loads(text_of(file))]


def read_csv(file: Path, names: list[str]) -> list[Row]:
    types = {"n": pa.int64(), "bool": pa.bool_(), "int": pa.int32(), "long": pa.int64(), "real": pa.float64()}
    table = pyarrow.csv.read_csv(
        io.BytesIO(text_of(file)),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types={name: types.get(name, pa.string()) for name in names},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [{name: from_binary(name, cell) for name, cell in row.items()} for row in table.to_pylist()]


READERS: dict[str, Callable[[Path, list[str]], list[Row]]] = {
    "parquet": read_parquet,
    "avro": read_avro,
    "json": read_json,
    "multijson": read_multijson,
    "csv": read_csv,
}


def round_trip(adxflow: Adxflow, format_name: str = "parquet", **properties: Any) -> Path:
    types = [name for name in VALUES if (format_name, name) != ("parquet", "timespan")]
    rows = events(types)
    file = convert(adxflow, rows, schema_of(types), format=format_name, **properties)
    # As text, which tells -0.0 from 0.0 and 1 from True.
    assert list(map(repr, READERS[format_name](file, ["n", *types]))) == list(map(repr, rows))
    return file


@pytest.mark.parametrize(("name", "codec"), [(name, codec) for name in CODECS for codec in CODECS[name]])
def test_every_type_comes_back_from_every_format(adxflow: Adxflow, name: str, codec: str) -> None:
    file = round_trip(adxflow, name, compression=codec, row_group_size="100KB")
    if name == "parquet":
        # What pyarrow calls LZ4 is LZ4_RAW.
        declared = pq.read_metadata(file).row_group(0).column(0).compression
        assert declared == codec.upper().replace("NONE", "UNCOMPRESSED")
    elif name == "avro":
        declared = fastavro.reader(io.BytesIO(file.read_bytes())).codec
        assert declared == {"zstd": "zstandard", "none": "null"}.get(codec, codec)
    else:
        assert file.name.endswith(f".{name}.gz" if codec == "gzip" else f".{name}")


def test_raw_is_the_input_itself(adxflow: Adxflow) -> None:
    file = convert(adxflow, events(list(VALUES)), "_raw:string", format="raw", row_group_size="100KB")
    assert gzip.decompress(file.read_bytes()) == (adxflow.folder / "input.ndjson").read_bytes()


@pytest.mark.parametrize("name", ["json", "multijson", "csv"])
def test_text_keeps_seven_digits_of_a_second(adxflow: Adxflow, name: str) -> None:
    file = convert(adxflow, [{"t": "2024-05-01T10:00:00.123456789Z"}], "t:datetime", format=name)
    assert READERS[name](file, ["t"]) == [{"t": "2024-05-01T10:00:00.1234567Z"}]


@pytest.mark.parametrize(
    ("unit", "nanoseconds"), [("millis", 123_000_000), (None, 123_456_000), ("nanos", 123_456_700)]
)
@pytest.mark.parametrize("name", ["parquet", "avro"])
def test_binary_formats_keep_the_digits_of_their_unit(
    adxflow: Adxflow, name: str, unit: str | None, nanoseconds: int
) -> None:
    rows = [{"t": "2024-05-01T10:00:00.123456789Z"}]
    file = convert(adxflow, rows, "t:datetime", format=name, timestamp_unit=unit)
    if name == "parquet":
        found = pq.read_table(file)["t"].cast(pa.timestamp("ns", "UTC"))[0].value
    else:
        [row] = fastavro.reader(io.BytesIO(file.read_bytes()))
        # fastavro leaves nanoseconds as a number.
        found = row["t"] if unit == "nanos" else (row["t"] - EPOCH) // timedelta(microseconds=1) * 1000
    assert found == 1_714_557_600 * 10**9 + nanoseconds


@pytest.mark.parametrize(("version", "pages"), [("1.0", "v1"), ("2.4", "v2"), ("2.6", "v1"), ("2.6", "v2")])
@pytest.mark.parametrize("codec", ["zstd", "none"])
def test_parquet_with_every_setting_on(adxflow: Adxflow, version: str, pages: str, codec: str) -> None:
    switches = dict.fromkeys(["statistics", "page_indexes", "page_checksums"], True)
    sizes = {"row_group_rows": 3000, "page_size": "2KB"}
    options = {"version": version, "data_page_version": pages, "metadata": {"team": "ops"}} | switches | sizes
    file = round_trip(adxflow, compression=codec, parquet=options)

    footer = pq.read_metadata(file)
    assert (footer.format_version == "1.0", footer.metadata) == (version == "1.0", {b"team": b"ops"})
    assert [footer.row_group(index).num_rows for index in range(footer.num_row_groups)] == [3000, 3000, 2000]
    chunks = {name: footer.row_group(1).column(index) for index, name in enumerate(footer.schema.names)}
    assert all(chunk.has_offset_index for chunk in chunks.values())
    assert [name for name, chunk in chunks.items() if not chunk.has_column_index] == ["dynamic"]
    assert ("RLE_DICTIONARY" in chunks["string"].encodings) == (version != "1.0")
    # A page's header opens with its type, which is 0 for V1 and 3 for V2, doubled.
    assert file.read_bytes()[chunks["n"].data_page_offset + 1] == {"v1": 0, "v2": 6}[pages]

    bounds = {
        name: (chunk.statistics.min, chunk.statistics.max)
        for name, chunk in chunks.items()
        if name not in ("real", "dynamic")
    }
    assert (bounds["n"], bounds["bool"]) == ((3000, 5999), (False, True))
    assert (bounds["int"], bounds["long"]) == ((-(2**31), 2**31 - 1), (-(2**63), 2**63 - 1))
    assert bounds["string"] == ("", "long " * 12 + "lonh")
    assert [time.year for time in bounds["datetime"]] == [1, 9999]
    assert chunks["guid"].statistics.null_count == 1500
    assert duckdb.read_parquet(str(file)).filter("n = 4000 OR n = 7999").count("*").fetchall() == [(2,)]


@pytest.mark.parametrize("has_checksums", [True, False])
def test_page_checksums_catch_a_changed_byte(adxflow: Adxflow, has_checksums: bool) -> None:
    options = {"page_checksums": has_checksums}
    file = convert(adxflow, [{"s": "intact"}], "s:string", compression="none", parquet=options)
    damaged = io.BytesIO(file.read_bytes().replace(b"intact", b"broken"))
    if has_checksums:
        with pytest.raises(OSError, match="CRC checksum"):
            pq.read_table(damaged, page_checksum_verification=True)
    else:
        assert pq.read_table(damaged, page_checksum_verification=True)["s"].to_pylist() == ["broken"]
