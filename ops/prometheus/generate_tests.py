"""Writes rules_test.yml, for `promtool test rules`. Run: python -m ops.prometheus.generate_tests"""

from itertools import groupby, pairwise
from pathlib import Path

import yaml

from ops.prometheus import generate
from ops.prometheus.scenarios import COUNTERS, SCENARIOS, WHOSE
from spillway_telemetry import catalogue as c

TESTS = Path(__file__).with_name("rules_test.yml")
ALERTS = [rule for rule in yaml.safe_load(generate.render())["groups"][0]["rules"] if "alert" in rule]


def runs(values):
    """In promtool's notation, where `5+2x3` is 5 7 9 11."""
    parts = [str(values[0])]
    for step, pairs in groupby(pairwise(values), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (value for _, value in pairs)
        parts.append(f"{first}+{step}x{len(rest)}" if rest else str(first))
    return " ".join(parts)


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
        yield series(
            metric.name,
            (WHOSE if metric.scope else target) | labels,
            runs([int(count + 1e-6) for count in counts]),
        )


def labels_of(firing):
    """`Name`, or `Name severity` for an alert's second rule."""
    name, _, severity = f"Spillway{firing}".partition(" ")
    return name, severity or next(rule["labels"]["severity"] for rule in ALERTS if rule["alert"] == name)


def case(name, scenario, **checks):
    interval = f"{scenario.step_minutes}m"
    return {"name": name, "interval": interval, "input_series": list(input_series(scenario)), **checks}


def firing_check(scenario):
    return {
        "expr": 'count by (alertname, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{sum(minutes for minutes, _ in scenario.phases)}m",
        "exp_samples": [
            {"labels": f'{{alertname="{alert}",severity="{severity}"}}', "value": 1}
            for alert, severity in map(labels_of, scenario.firing)
        ],
    }


def document(cases, rules=generate.RULES.name):
    content = {"rule_files": [rules], "evaluation_interval": "1m", "tests": cases}
    return yaml.safe_dump(content, sort_keys=False, width=10**6)


def render():
    cases = [case(name, each, promql_expr_test=[firing_check(each)]) for name, each in SCENARIOS.items()]
    return "# Generated from scenarios.py by generate_tests.py.\n" + document(cases)


if __name__ == "__main__":
    TESTS.write_text(render())
