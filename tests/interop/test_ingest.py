"""`adxflow ingest` with LightIngest's documented command lines, from Azurite and S3 to the local cluster."""

import gzip
import io
import json
import re
import shlex
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from azure.storage.blob import ContainerClient, generate_container_sas
from conftest import LocalCluster
from management import Management
from program import Adxflow, Printed, Row
from s3 import KEY_ID, SECRET, s3_server
from storage import ACCOUNT, KEY, Storage, azurite

Query = Callable[[str], list[Row]]
Load = Callable[..., Printed]

CSV_MAPPING = '[{"Column":"n","Properties":{"Ordinal":"1"}}]'
JSON_MAPPING = '[{"Column":"n","Properties":{"Path":"$.number"}}]'
# The one signature that a load's record may hold.
STATUS_TABLE = re.compile(r'"table":"http://[^"/]+/status\d*\?[^"]*"')


@pytest.fixture(scope="module")
def account(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, str]]:
    with azurite(tmp_path_factory.mktemp("azurite")) as urls:
        yield urls


@pytest.fixture
def container(account: dict[str, str]) -> Iterator[ContainerClient]:
    client = ContainerClient(account["blob"], "mycontainer", {"account_name": ACCOUNT, "account_key": KEY})
    client.create_container()
    yield client
    client.delete_container()


@pytest.fixture
def query(adxflow: Adxflow, local: LocalCluster) -> Query:
    flags = ["--endpoint", local.url, "--database", "DB", "--output", "json"]
    return lambda text: adxflow.run("query", text, *flags).json_lines()


@pytest.fixture
def load(adxflow: Adxflow, local: LocalCluster, query: Query, container: ContainerClient) -> Load:
    """Runs a command line through a link named `LightIngest`, with hosts and keys filled in."""
    link = Adxflow(adxflow.folder / "LightIngest", adxflow.folder)
    link.binary.symlink_to(adxflow.binary)
    for table in ("Trips", "TABLE"):
        query(f".create table {table} (n:long)")
    query(f".create table TABLE ingestion csv mapping 'MAPPING' '{CSV_MAPPING}'")
    places = {"cluster": local.url, "container": container.url, "key": KEY, "sas": sas("rl")}

    def load(line: str, exits: int = 0) -> Printed:
        printed = link.run(*shlex.split(line.format(**places)), exits=exits)
        records = list((adxflow.folder / "state").rglob("*.jsonl"))
        assert all(path.stat().st_mode & 0o077 == 0 for path in records)
        stored = [STATUS_TABLE.sub("", path.read_text()) for path in records]
        for secret in (KEY, SECRET, "sig="):
            assert secret not in "".join([printed.text, *stored])
        return printed

    return load


def sas(permission: str) -> str:
    expiry = datetime.now(UTC) + timedelta(days=1)
    return generate_container_sas(ACCOUNT, "mycontainer", KEY, permission=permission, expiry=expiry)


def numbers(query: Query, table: str) -> list[int]:
    return sorted(row["n"] for row in query(table))


def creation_days(query: Query) -> list[str]:
    return sorted(extent["MinCreatedOn"][:10] for extent in query(".show table Trips extents"))


def test_the_first_example_takes_two_blobs_and_deletes_none(
    load: Load, query: Query, container: ContainerClient
) -> None:
    for n, name in enumerate(["a é;?#%20+.csv.gz", "b/c.csv.gz", "d.csv.gz"]):
        container.upload_blob(name, gzip.compress(f"n\n{n}\n".encode()))
    load(
        '"{cluster};Fed=True" -db:DB -table:Trips -source:"{container};{key}" -pattern:"*.csv.gz" '
        "-format:csv -limit:2 -ignoreFirst:true -cr:10.0 -dontWait:true"
    )
    assert numbers(query, "Trips") == [0, 1]
    assert len(list(container.list_blobs())) == 3


def test_a_creation_time_in_the_name(load: Load, query: Query, container: ContainerClient) -> None:
    parquet = io.BytesIO()
    pq.write_table(pa.table({"n": [1]}), parquet)
    container.upload_blob("historicalvalues19840101.parquet", parquet.getvalue())
    metadata = {"kustoCreationTime": "1999-09-09T00:00:00Z"}
    container.upload_blob("historicalvalues19840102.parquet", parquet.getvalue(), metadata=metadata)
    load(
        '"{cluster};Fed=True" -db:DB -table:Trips -source:"{container};{key}" '
        "-creationTimePattern:\"'historicalvalues'yyyyMMdd'.parquet'\" "
        '-pattern:"*.parquet" -format:parquet -limit:2 -cr:10.0 -dontWait:true'
    )
    assert creation_days(query) == ["1984-01-01", "1999-09-09"]


def test_a_creation_time_in_the_folders(load: Load, query: Query, container: ContainerClient) -> None:
    container.upload_blob("myfolder/2002/12/01/blobname.csv.gz", gzip.compress(b"n\n1\n"))
    load(
        '"{cluster};Fed=True" -db:DB -table:Trips -source:"{container};{key}" '
        "-creationTimePattern:\"'mycontainer/myfolder/'yyyy/MM/dd'/'\" "
        '-pattern:"*.csv.gz" -format:csv -limit:2 -ignoreFirst:true -cr:10.0 -dontWait:true'
    )
    assert creation_days(query) == ["2002-12-01"]


@pytest.mark.parametrize(
    "start",
    [
        '"{cluster};Fed=True" -database:DB -table:TABLE -source:"{container};{key}"',
        '"{cluster};Fed=True;Initial Catalog=DB" -table:TABLE -source:"{container}?{sas}"',
    ],
)
def test_ten_blobs_by_key_or_sas(load: Load, query: Query, container: ContainerClient, start: str) -> None:
    for n in range(12):
        container.upload_blob(f"DIR/{n:02}.csv.gz", gzip.compress(f"x,{n}\n".encode()))
    container.upload_blob("ANOTHER/0.csv.gz", gzip.compress(b"x,99\n"))
    line = f'{start} -prefix:"DIR" -pattern:*.csv.gz -format:csv -mappingRef:MAPPING -limit:10'
    load(line)
    container.upload_blob("DIR/00.csv.gz", gzip.compress(b"x,50\n"), overwrite=True)
    assert "9 files skipped" in load(line).stdout
    assert numbers(query, "TABLE") == [*range(10), 50]


def test_all_blobs_without_their_headers(load: Load, query: Query, container: ContainerClient) -> None:
    for n, name in enumerate(
        ["DIR1/DIR2/a.csv.gz", "DIR1/DIR2/b/c.csv.gz", "DIR1/d.csv.gz", "DIR1/DIR2/e.txt"]
    ):
        container.upload_blob(name, gzip.compress(f"x,n\nx,{n}\n".encode()))
    printed = load(
        '"{cluster};Fed=True" -database:DB -table:TABLE -source:"{container}?{sas}" -prefix:"DIR1/DIR2" '
        "-pattern:*.csv.gz -format:csv -mappingRef:MAPPING -ignoreFirstRow:true"
    )
    assert numbers(query, "TABLE") == [0, 1]
    assert "1 file left out" in printed.stdout


@pytest.mark.parametrize("trace", ["", '-trace:"LOGS_PATH"'])
def test_json_files_from_a_path(load: Load, query: Query, tmp_path: Path, trace: str) -> None:
    (tmp_path / "PATH").mkdir()
    (tmp_path / "PATH" / "a.json").write_text('{"number": 7}\n')
    (tmp_path / "MAPPING_FILE_PATH").write_text(JSON_MAPPING, encoding="utf-16")
    load(
        '"{cluster};Fed=True" -database:DB -table:TABLE -source:"PATH" -pattern:*.json -format:json '
        f'-mappingPath:"MAPPING_FILE_PATH" {trace}'
    )
    assert numbers(query, "TABLE") == [7]
    assert ["a.json" in path.read_text() for path in tmp_path.glob("LOGS_PATH/*")] == [True] * bool(trace)


def test_one_blob_and_credentials_that_do_not_serve(
    load: Load, query: Query, container: ContainerClient
) -> None:
    container.upload_blob("one.data", b"1\n")
    start = "{cluster} -db:DB -table:Trips"
    load(f"{start} -source:{{container}}/one.data?{{sas}}")
    assert (
        "1 file skipped" in load(f"{start} -source:{{container}}?{{sas}} -prefix:one.data -pattern:*").stdout
    )
    assert numbers(query, "Trips") == [1]
    for suffix in (f"?{sas('r')}", ";d3Jvbmc=", ""):
        assert "403" in load(f"{start} -source:{{container}}{suffix}", exits=1).stderr


def test_an_s3_bucket_in_pages_queued_and_direct(load: Load, query: Query, tmp_path: Path) -> None:
    with s3_server(tmp_path) as (url, client):
        client.create_dir("bucket")
        names = ["logs/2020/a b+é.csv", "logs/2021/c.csv", *(f"logs/2020/other/{n}" for n in range(1000))]
        for n, name in enumerate(names):
            with client.open_output_stream(f"bucket/{name}") as file:
                file.write(f"{n}\n".encode())
        source = f"{url}/bucket;AwsCredentials={KEY_ID},{SECRET}"
        line = f'{{cluster}} -db:DB -table:Trips -source:"{source}" -prefix:logs'
        assert "1000 files left out" in load(f"{line} -creationTimePattern:\"'logs/'yyyy'/'\"").stdout
        assert creation_days(query) == ["2020-01-01", "2021-01-01"]
        load(f"{line} -forceSync:true --resend-all")
    assert numbers(query, "Trips") == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "flags", "rows"),
    [
        ("dataset.csv", "", 10),
        ("dataset.csv.gz", "-forceSync:true", 10),
        ("dataset.csv.zip", "", 20),
        ("dataset.csv.zip", "-zipPattern:*2.csv", 10),
        ("dataset.csv.zip", "-zipPattern:^dataset -filesInBatch:1", 10),
        ("dataset.tsv", "", 10),
        ("dataset.json", "", 2),
        ("dataset.jsonz.gz", "-format:json", 2),
    ],
)
def test_the_datasets_of_microsofts_sdk(
    adxflow: Adxflow, shared_data: Path, name: str, flags: str, rows: int
) -> None:
    folder = shared_data / "formats" / "kusto-sdk"
    mapping = folder / ("dataset_mapping.json" if "json" in name else "dataset_csv_mapping.json")
    adxflow.run(
        "ingest", "local", "-table:T", f"-source:{folder / name}", f"-mappingPath:{mapping}", *flags.split()
    )
    table = adxflow.query("T")
    assert len(table) == rows
    assert (table[1]["rownumber"], table[1]["xtext"], table[1]["xdate"][:10]) == (1, "One", "2015-01-01")


def test_a_file_goes_through_azurite_as_the_service_expects(
    adxflow: Adxflow, account: dict[str, str], management: Management
) -> None:
    storage, text = Storage(account), "".join(f"{uuid4()}\n" for _ in range(250_000)).encode()
    management.resources = [storage.resources()]
    (adxflow.folder / "a.csv").write_bytes(text)
    with adxflow.start("ingest", management.url, "-table:T", "-source:a.csv", "--output=json") as running:
        ingestion = storage.receive()
        assert len(ingestion.blob.get_block_list()[0]) > 1
        assert gzip.decompress(ingestion.blob.download_blob().readall()) == text
        assert (ingestion.message["RawDataSize"], ingestion.message["RetainBlobOnSuccess"]) == (
            len(text),
            False,
        )
        ingestion.report(Status="Succeeded")
        assert json.loads(running.finish().stdout)["succeeded"] == 1
