"""The config's JSON Schema, judged by the `jsonschema` package."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from program import Adxflow

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def validator(adxflow: Adxflow) -> Draft7Validator:
    schema = json.loads(adxflow.run("generate", "config-schema").stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def shipped_configs() -> Iterator[tuple[str, str]]:
    for path in [*ROOT.glob("examples/*.yml"), ROOT / "deploy/debian/adxflow.yml"]:
        yield path.name, path.read_text()
    for name in ["kubernetes.yml", "daemonset.yml"]:
        for resource in yaml.safe_load_all((ROOT / "deploy" / name).read_text()):
            yield from resource.get("data", {}).items()
    for page in ROOT.glob("docs/*.md"):
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            # Other products' configs have no list of named things under these keys.
            if re.search(r"^(sources|targets|pipelines):.*\n\s+- \{?name", block, re.MULTILINE):
                yield page.name, block


def test_every_config_in_the_repository_is_valid(validator: Draft7Validator) -> None:
    configs = list(shipped_configs())
    assert len(configs) > 10
    errors = [
        f"{name}, {error.json_path}: {error.message}"
        for name, text in configs
        for error in validator.iter_errors(yaml.safe_load(text))
    ]
    assert not errors


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("targets: [{name: a, properties: {out: o, tables: [{name: T, type: avro}], uploads: 2}}]", True),
        ("targets: [{name: a, properties: {out: o, parquet: {version: 2.6, data_page_version: V2}}}]", True),
        ("sources: [{name: a, type: http, properties: {listen: 8080, allowed_tables: T}}]", True),
        ("pipelines: [{name: a, functions: [{drop: , filter: 'a > 1'}, {parser: {type: kv}}]}]", True),
        ("thread: 2", False),
        ("threads: many", False),
        ("queue: {mode: tape}", False),
        ("sources: [{name: a, type: ftp}]", False),
        ("sources: [{name: a, type: http, properties: {paths: [a]}}]", False),
        ("pipelines: [{name: a, functions: [{eval: {ad: {}}}]}]", False),
    ],
)
def test_the_schema_and_the_program_agree(
    adxflow: Adxflow, validator: Draft7Validator, text: str, is_valid: bool
) -> None:
    (adxflow.folder / "config.yml").write_text(text)
    adxflow.run("check", "--offline", "-c", "config.yml", exits=0 if is_valid else 2)
    assert validator.is_valid(yaml.safe_load(text)) == is_valid
