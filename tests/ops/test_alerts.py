"""The alert rules, under promtool."""

import re
import subprocess
from pathlib import Path

import pytest

from ops.prometheus import generate, generate_tests
from ops.prometheus.generate_tests import ALERTS, case, document, labels_of
from ops.prometheus.scenarios import HEAVY, SCENARIOS, Scenario, traffic
from tests.support import needs


def promtool_test(path):
    result = subprocess.run(
        [needs.program("promtool"), "test", "rules", path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_committed_scenarios_are_current_and_pass():
    current = generate_tests.TESTS.read_text() == generate_tests.render()
    assert current, "run: python -m ops.prometheus.generate_tests"
    promtool_test(generate_tests.TESTS)


@pytest.mark.parametrize(
    ("external", "base", "runbook"),
    [
        ({}, "http://localhost:8787", "docs/runbook.md"),
        ({"spillway_url": "https://a.test", "spillway_runbook": "/wiki"}, "https://a.test", "/wiki"),
    ],
)
def test_an_alert_names_its_agent_and_links_to_it(tmp_path, external, base, runbook):
    expected = {
        "exp_labels": {"job": "spillway", "agent": "r&d bot", "severity": "critical"},
        "exp_annotations": {
            "summary": "Agent r&d bot compacts on 50% of its steps.",
            "live_page": f"{base}/ui?agent=r%26d+bot",
            "runbook_url": f"{runbook}#spillwaycompactionratehigh",
        },
    }
    check = {"eval_time": "10m", "alertname": "SpillwayCompactionRateHigh", "exp_alerts": [expected]}
    scenario = Scenario([(10, traffic(HEAVY, compactions=0.5))])
    linking = case("links", scenario, external_labels=external, alert_rule_test=[check])
    (tmp_path / "test.yml").write_text(document([linking], str(generate.RULES)))
    promtool_test(tmp_path / "test.yml")


def test_every_rule_fires_in_some_scenario():
    fired = {labels_of(firing) for scenario in SCENARIOS.values() for firing in scenario.firing}
    assert fired == {(rule["alert"], rule["labels"]["severity"]) for rule in ALERTS}


def test_the_committed_rules_are_current_and_valid():
    assert generate.RULES.read_text() == generate.render(), "run: python -m ops.prometheus.generate"
    subprocess.run([needs.program("promtool"), "check", "rules", "--lint-fatal", generate.RULES], check=True)


def test_the_runbook_has_an_entry_for_each_alert():
    runbook = Path(__file__).parents[2].joinpath("docs/runbook.md").read_text()
    assert set(re.findall(r"^## (Spillway\w+)$", runbook, re.MULTILINE)) == {rule["alert"] for rule in ALERTS}
