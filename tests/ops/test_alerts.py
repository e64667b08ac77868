"""Each scenario runs under `promtool test rules`, and names every alert that is firing at its end."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

from ops.prometheus import generate
from spillway_telemetry import catalogue as c
from tests.support import needs

ALERTS = [rule for rule in yaml.safe_load(generate.render())["groups"][0]["rules"] if "alert" in rule]
WHOSE = {"job": "spillway", "instance": "one", "door": "gateway", "agent": "r&d bot", "model": "sonnet"}
COUNTERS = {
    "steps": (c.STEPS, {}),
    "completed": (c.SENDS, {"status": "completed"}),
    "failed": (c.SENDS, {"status": "failed"}),
    "paused": (c.SENDS, {"status": "awaiting_tools"}),
    "overflows": (c.SENDS_FAILED, {"kind": "context_overflow"}),
    "attempts": (c.ATTEMPTS, {"purpose": "step", "outcome": "ok"}),
    "overloads": (c.ATTEMPTS, {"purpose": "step", "outcome": "transient"}),
    "compactions": (c.COMPACTIONS, {"reason": "reactive", "attempt": "1", "shortened": "true"}),
    "ineffective": (c.COMPACTIONS, {"reason": "reactive", "attempt": "1", "shortened": "false"}),
    "drains": (c.RETRY_BUDGET_USED, {"budget": "drain"}),
    "backoffs": (c.RETRY_BUDGET_USED, {"budget": "backoff"}),
    "retries": (c.RETRY_BUDGET_USED, {"budget": "continuation"}),
    "exhausted": (c.RETRY_BUDGET_EXHAUSTED, {"budget": "continuation"}),
    "backoff_exhausted": (c.RETRY_BUDGET_EXHAUSTED, {"budget": "backoff"}),
    "hook_skips": (c.HOOK_SKIPS, {"reason": "api_error"}),
    "hooks_cancelled": (c.HOOK_SKIPS, {"reason": "cancelled"}),
    "incomplete": (c.USAGE_INCOMPLETE, {}),
    "our_misses": (c.CACHE_MISSES, {"cause": "our_edit"}),
    "their_misses": (c.CACHE_MISSES, {"cause": "client_change"}),
    "store_failures": (c.STORE_FAILURES, {"operation": "write"}),
    **{kind: (c.TOKENS, {"type": kind, "purpose": "step"}) for kind in c.TOKENS.values["type"]},
}
LIGHT, HEAVY, DAY = 10, 3_600_000, 24 * 60


@dataclass
class Scenario:
    phases: list[tuple[int, dict[str, float]]]
    """Minutes, and events an hour during them."""
    firing: list[str] = field(default_factory=list)
    up: str | None = "1"
    before_first_scrape: dict[str, int] = field(default_factory=dict)
    first_seen: int = 0
    step_minutes: int = 1


def traffic(sends, **shares):
    """Gateway traffic, with other events as shares of its sends."""
    return {
        name: sends * share for name, share in ({"steps": 1, "completed": 1, "attempts": 1} | shares).items()
    }


OUTAGE = {"steps": 0, "completed": 0, "attempts": 0, "failed": 1, "overloads": 6, "backoffs": 5}
OUTAGE |= {"backoff_exhausted": 1, "hook_skips": 1, "incomplete": 1}
TROUBLES = {
    "CompactionRateHigh": {"compactions": 0.4},
    "RetryBudgetBurn": {"retries": 0.8},
    "RetryBudgetExhausted": {"exhausted": 0.4},
    "OverflowsSurfaced": {"overflows": 0.4},
    "HookSkips": {"hook_skips": 0.4},
    "UsageIncomplete": {"incomplete": 0.4},
    "CacheMissesCaused": {"our_misses": 0.4},
    "UpstreamErrors": OUTAGE,
}
ROUTINE = {"drains": 0.5, "compactions": 0.03, "ineffective": 0.001, "retries": 0.05, "our_misses": 0.1}
ROUTINE |= {"exhausted": 0.005, "overflows": 0.005, "hook_skips": 0.01, "incomplete": 0.05, "overloads": 0.02}
ROUTINE |= {"hooks_cancelled": 0.5, "their_misses": 0.9, "input": 1000}
ONE_BAD_SEND = dict.fromkeys(("failed", "overflows", "exhausted", "ineffective", "retries"), 60)
ONE_BAD_SEND |= {"hook_skips": 60, "incomplete": 60, "overloads": 6 * 60, "store_failures": 60}
FLOP = {"compactions": 30, "steps": 30}

SCENARIOS = {
    **{
        f"{alert} at {rate} sends an hour": Scenario([(75, traffic(rate, **shares))], [alert])
        for alert, shares in TROUBLES.items()
        for rate in (LIGHT, HEAVY)
    },
    **{
        f"{alert} clears soon after the trouble": Scenario(
            [(60, traffic(HEAVY, **shares)), (7, traffic(HEAVY))]
        )
        for alert, shares in TROUBLES.items()
        if alert != "RetryBudgetBurn"
    },
    "a burn that has ended clears": Scenario([(60, traffic(HEAVY, retries=0.8)), (30, traffic(HEAVY))]),
    "routine recoveries, light": Scenario([(120, traffic(LIGHT, **ROUTINE))]),
    "routine recoveries, heavy": Scenario([(120, traffic(HEAVY, **ROUTINE))]),
    "no traffic": Scenario([(75, {})]),
    "one bad send": Scenario([(5, traffic(LIGHT)), (1, ONE_BAD_SEND), (12, {})]),
    "a sudden incident pages in minutes": Scenario(
        [(60, traffic(HEAVY)), (4, traffic(HEAVY, compactions=1, exhausted=0.3))],
        ["CompactionRateHigh", "RetryBudgetExhausted"],
    ),
    "a slow burn only warns": Scenario([(360, traffic(LIGHT, retries=0.2))], ["RetryBudgetBurn warning"]),
    "long sends compact and retry many times each": Scenario(
        [(75, traffic(LIGHT, steps=150, compactions=4, retries=3, our_misses=10))]
    ),
    "a send that never ends still pages": Scenario(
        [(10, {"steps": 600, "compactions": 300})], ["CompactionRateHigh"]
    ),
    "pauses do not dilute failures": Scenario(
        [(75, traffic(LIGHT, paused=100, exhausted=0.4))], ["RetryBudgetExhausted"]
    ),
    "compactions that do not shorten": Scenario(
        [(75, traffic(1000, compactions=0.01, ineffective=0.01))], ["CompactionsIneffective"]
    ),
    "an outage leaves no echo": Scenario([(30, traffic(100, **OUTAGE)), (30, traffic(100, attempts=10))]),
    "a new agent fails before its first scrape": Scenario(
        [(4, {})], ["CompactionRateHigh"], before_first_scrape=FLOP
    ),
    "a new Prometheus does not page for the past": Scenario(
        [(4, {})], before_first_scrape=FLOP, first_seen=-86400
    ),
    "spending triples": Scenario(
        [(DAY + 120, {"output": 200_000}), (60, {"output": 600_000})], ["SpendingSpike"], step_minutes=2
    ),
    "the working day begins": Scenario(
        [(120, {"output": 600_000}), (DAY, {}), (60, {"output": 600_000})], step_minutes=2
    ),
    "the store fails under light traffic": Scenario([(30, {"store_failures": 20})], ["StoreFailing"]),
    "the target is down": Scenario([(4, {})], ["Down"], up="0"),
    "there is no target": Scenario([(4, {})], ["Down"], up=None),
}


def input_series(scenario):
    def series(name, labels, values):
        matchers = ",".join(f'{label}="{value}"' for label, value in labels.items())
        return {"series": f"{name}{{{matchers}}}", "values": values}

    steps = [rates for minutes, rates in scenario.phases for _ in range(minutes // scenario.step_minutes)]
    target = {"job": WHOSE["job"], "instance": WHOSE["instance"]}
    yield series(c.FIRST_SEEN.name, WHOSE, f"{scenario.first_seen}+0x{len(steps)}")
    if scenario.up:
        yield series("up", target, f"{scenario.up}+0x{len(steps)}")
    for name, (metric, labels) in COUNTERS.items():
        counts = [scenario.before_first_scrape.get(name, 0)]
        for rates in steps:
            counts.append(counts[-1] + rates.get(name, 0) * scenario.step_minutes / 60)
        whole_events = " ".join(str(int(count + 1e-6)) for count in counts)
        yield series(metric.name, (WHOSE if metric.scope else target) | labels, whole_events)


def promtool_test(folder, scenario, **checks):
    interval = f"{scenario.step_minutes}m"
    test = {"interval": interval, "input_series": list(input_series(scenario)), **checks}
    path = folder / "test.yml"
    document = {"rule_files": [str(generate.RULES)], "evaluation_interval": interval, "tests": [test]}
    path.write_text(yaml.safe_dump(document))
    result = subprocess.run(
        [needs.program("promtool"), "test", "rules", path], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def labels_of(firing):
    """`Name`, or `Name severity` for an alert's second rule."""
    name, _, severity = f"Spillway{firing}".partition(" ")
    return name, severity or next(rule["labels"]["severity"] for rule in ALERTS if rule["alert"] == name)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, tmp_path):
    scenario = SCENARIOS[name]
    check = {
        "expr": 'count by (alertname, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{sum(minutes for minutes, _ in scenario.phases)}m",
        "exp_samples": [
            {"labels": f'{{alertname="{alert}",severity="{severity}"}}', "value": 1}
            for alert, severity in map(labels_of, scenario.firing)
        ],
    }
    promtool_test(tmp_path, scenario, promql_expr_test=[check])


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
    promtool_test(tmp_path, scenario, external_labels=external, alert_rule_test=[check])


def test_every_rule_fires_in_some_scenario():
    fired = {labels_of(firing) for scenario in SCENARIOS.values() for firing in scenario.firing}
    assert fired == {(rule["alert"], rule["labels"]["severity"]) for rule in ALERTS}


def test_the_committed_rules_are_current_and_valid():
    assert generate.RULES.read_text() == generate.render(), "run: python -m ops.prometheus.generate"
    subprocess.run([needs.program("promtool"), "check", "rules", "--lint-fatal", generate.RULES], check=True)


def test_the_runbook_has_an_entry_for_each_alert():
    runbook = Path(__file__).parents[2].joinpath("docs/runbook.md").read_text()
    assert set(re.findall(r"^## (Spillway\w+)$", runbook, re.MULTILINE)) == {rule["alert"] for rule in ALERTS}
