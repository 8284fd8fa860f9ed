"""Prometheus's own promtool reads the metrics and the alert rules."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from program import Adxflow
from watched import watch

RULES = Path(__file__).resolve().parents[2] / "deploy" / "alerts.yml"


def promtool(*arguments: str | Path, stdin: str = "") -> None:
    result = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def metrics(adxflow: Adxflow) -> str:
    """With one target that works, and one whose folder cannot be made."""
    (adxflow.folder / "file").touch()
    properties = {"schema": "n:long", "max_open_time": 0.1}
    targets = [
        {"name": 'a "quoted"\\name', "properties": {"out": "out", **properties}},
        {"name": "broken", "properties": {"out": "file/out", **properties}},
    ]
    with watch(adxflow, {"targets": targets}) as watched:
        watched.post('{"n":1,"spare":2}\n{"n":\n')
        return watched.wait_for(lambda text: "latency_seconds_count" in text and "retries_total" in text)


def test_the_metrics_pass_its_lint(metrics: str) -> None:
    promtool("check", "metrics", stdin=metrics)


def test_the_rules_are_valid_and_name_only_real_metrics(metrics: str) -> None:
    promtool("check", "rules", RULES)
    exported = set(re.findall(r"^adxflow_\w+", metrics, re.MULTILINE))
    assert set(re.findall(r"adxflow_\w+", RULES.read_text())) <= exported


def test_a_real_scrape_of_a_held_table_raises_that_alert_alone(metrics: str, tmp_path: Path) -> None:
    samples = (line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
    series = [{"series": name, "values": f"{float(value):f}+0x30"} for name, value in samples]
    firing = {"labels": '{alertname="AdxflowTableHeld",target="broken"}', "value": 1}
    check = {"expr": "count by (alertname, target) (ALERTS)", "eval_time": "20m", "exp_samples": [firing]}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "case.yml")
