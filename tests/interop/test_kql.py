"""Microsoft's KQL parser on each command that adxflow sends, or prints for a person to run."""

import json
import re
import shlex
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from management import PRINCIPAL, Management
from program import Adxflow, Printed

# Gives the kind of a command and the names in it, and fails if it has an error.
Parse = Callable[[str], tuple[str, list[str]]]

TYPES = ["bool", "int", "long", "real", "decimal", "string", "datetime", "timespan", "guid", "dynamic"]
CREATE_TABLES = ["--set", "targets.0.properties.create_tables=true"]
STORAGE_KINDS = ["TempStorage", "SecuredReadyForAggregationQueue", "IngestionsStatusTable"]
# It knows only the engine's commands, and these two are the ingestion service's.
UNKNOWN_TO_THE_PARSER = {".get ingestion resources", ".get kusto identity token"}


@pytest.fixture(scope="module")
def parse() -> Iterator[Parse]:
    command = ["node", Path(__file__).with_name("parse_kql.js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as node:

        def parse(text: str) -> tuple[str, list[str]]:
            print(json.dumps(text), file=node.stdin, flush=True)
            reading = json.loads(node.stdout.readline())
            assert reading["errors"] == [], text
            return reading["kind"], reading["names"]

        yield parse


@pytest.fixture(params=["Logs", "where", "1st web-app.v2", "Zürich 東京"])
def name(request: pytest.FixtureRequest) -> str:
    """Of the database, the table and a column."""
    return request.param


@pytest.fixture
def run(adxflow: Adxflow, management: Management, name: str) -> Callable[..., Printed]:
    """The stand-in lends no storage, so each run ends with its row undelivered."""
    target = ["--endpoint", management.url, "--database", name, "--table", name]
    source = adxflow.write_input([{name: 1}])
    return lambda *flags: adxflow.run("run", source, *target, *flags, exits=1)


def fixes_in(printed: Printed) -> set[str]:
    return set(re.findall(r"(?:run: |^  )(\.\w.*)", printed.text, re.MULTILINE))


def fix_in(printed: Printed) -> str:
    """The one command that a run suggests, however often it does."""
    [command] = fixes_in(printed)
    return command


def test_the_parser_tells_bad_commands_from_good(parse: Parse) -> None:
    assert parse(".get ingestion resources")[0] == "Unknown"
    with pytest.raises(AssertionError):
        parse(".create-merge table T (a:text)")


def test_the_commands_of_a_delivery(
    parse: Parse, run: Callable[..., Printed], management: Management, name: str
) -> None:
    schema = ",".join([f"{name}:long", *(f"{kind}:{kind}" for kind in TYPES)])
    run("--schema", schema, *CREATE_TABLES)

    assert set(management.commands) > UNKNOWN_TO_THE_PARSER
    assert sorted(map(parse, set(management.commands) - UNKNOWN_TO_THE_PARSER)) == [
        ("CreateMergeTable", [name, name, *TYPES]),
        ("ShowDatabaseSchemaAsJson", [name]),
    ]


def test_the_commands_of_streaming_and_the_fix_that_enables_it(
    parse: Parse, run: Callable[..., Printed], management: Management, name: str
) -> None:
    fix = fix_in(run("--mode", "streaming", *CREATE_TABLES))
    assert parse(fix) == ("AlterTablePolicyStreamingIngestion", [name])
    sent = [parse(command) for command in set(management.commands) - UNKNOWN_TO_THE_PARSER]
    assert ("ClearTableCacheStreamingIngestionSchema", [name]) in sent


def test_the_commands_and_fixes_of_check(
    parse: Parse, adxflow: Adxflow, management: Management, name: str
) -> None:
    management.tables = {name: {name: "long"}}
    kinds = ["TempStorage", "SecuredReadyForAggregationQueue", "IngestionsStatusTable"]
    management.resources = [dict.fromkeys(kinds, f"{management.url}/unused")]
    target = ["--endpoint", management.url, "--database", name, "--table", name, "--mode", "streaming"]
    mapping = ["--set", f"targets.0.properties.mapping={name}"]
    printed = adxflow.run("check", *target, *mapping, "--roundtrip", exits=1)

    assert {parse(command)[0] for command in set(management.commands) - UNKNOWN_TO_THE_PARSER} == {
        "AlterTablePolicyStreamingIngestion",
        "CreateMergeTable",
        "DropTable",
        "ShowDatabasePolicyStreamingIngestion",
        "ShowDatabaseSchemaAsJson",
        "ShowTableIngestionMappings",
        "ShowTablePolicyStreamingIngestion",
    }
    assert {parse(command)[0] for command in fixes_in(printed)} == {
        "AlterTablePolicyStreamingIngestion",
        "CreateTableIngestionMapping",
        "DropTable",
    }


def test_the_command_that_schema_prints(parse: Parse, adxflow: Adxflow, name: str) -> None:
    record = {"@timestamp": "2026-03-01T10:00:00Z", "by": True, "2xx": 1, "größe": 0.5, "a'] | b": [1]}
    printed = adxflow.run("schema", adxflow.write_input([record]), "--table", name)
    assert parse(printed.stdout) == ("CreateMergeTable", [name, "timestamp", "by", "2xx", "größe", "a_b"])


def test_the_fix_for_a_missing_table(parse: Parse, run: Callable[..., Printed], name: str) -> None:
    assert parse(fix_in(run("--schema", f"{name}:long"))) == ("CreateMergeTable", [name, name])


def test_the_fix_for_a_missing_column(
    parse: Parse, run: Callable[..., Printed], management: Management, name: str
) -> None:
    management.tables = {name: {"other": "long"}}
    assert parse(fix_in(run("--schema", f"{name}:long"))) == ("CreateMergeTable", [name, name])


def test_the_fix_for_a_column_of_another_type(
    parse: Parse, run: Callable[..., Printed], management: Management, name: str
) -> None:
    management.tables = {name: {name: "int"}}
    assert parse(fix_in(run("--schema", f"{name}:long"))) == ("RenameColumn", [name, name, f"{name}_int"])


@pytest.mark.parametrize(
    ("denied", "role"), [(".show", "monitors"), (".create-merge", "users"), (".get", "ingestors")]
)
def test_the_fix_for_a_missing_role(
    parse: Parse, run: Callable[..., Printed], management: Management, name: str, denied: str, role: str
) -> None:
    management.denied = (denied,)
    fix = fix_in(run(*CREATE_TABLES))
    assert parse(fix) == ("AddDatabaseRole", [name])
    assert fix.endswith(f" {role} ('{PRINCIPAL}')")


def test_the_query_that_the_summary_suggests(parse: Parse, adxflow: Adxflow, name: str) -> None:
    printed = adxflow.run("run", adxflow.write_input([{"n": 1}]), "--database", name, "--table", name)
    _, command, query, *flags = shlex.split(printed.stdout.splitlines()[-1])
    assert parse(query) == ("Query", [name])
    [row] = adxflow.run(command, query, *flags, "--output", "json").json_lines()
    assert (list(row), row["n"]) == (["Timestamp", "n"], 1)


def test_the_commands_of_a_direct_backfill(
    adxflow: Adxflow, management: Management, parse: Parse, name: str
) -> None:
    management.service_type = "Engine"
    management.resources = [dict.fromkeys(STORAGE_KINDS, f"{management.url}/storage?sig=1")]
    (adxflow.folder / "day-2001.csv").write_text("1\n")
    flags = [
        f"-db:{name}",
        f"-table:{name}",
        "-source:.",
        "-creationTimePattern:'day-'yyyy'.'",
        "-ignoreFirst",
    ]
    printed = adxflow.run("ingest", management.url, *flags, '-tag:it\'s \\ "odd"\n')
    commands = [*(set(management.commands) - UNKNOWN_TO_THE_PARSER), fix_in(printed)]
    policies = {
        f"Show{entity}Policy{kind}" for entity in ("Table", "Database") for kind in ("Retention", "Merge")
    }
    others = {"ShowVersion", "ShowDatabaseSchemaAsJson", "IngestIntoTable", "ShowOperations"}
    assert {parse(command)[0] for command in commands} == {*policies, *others, "AlterMergeTablePolicyMerge"}
