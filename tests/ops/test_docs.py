import re

from ops.prometheus import reference
from spillway.config import Config, Limits, Retention
from spillway.settings import Recovery
from spillway_telemetry import catalogue, spans

RUNBOOK = reference.PAGE.with_name("runbook.md").read_text()


def test_the_metrics_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run: python -m ops.prometheus.reference"


def test_every_span_and_event_is_documented():
    page = reference.PAGE.read_text()
    assert [name for name in (spans.DECISION_SPANS | spans.ROOT_EVENTS).values() if name not in page] == []


def test_the_runbook_names_only_real_settings_and_label_values():
    settings = {name for table in (Recovery, Config, Limits, Retention) for name in table.__struct_fields__}
    values = {value for metric in catalogue.ALL for values in metric.values.values() for value in values}
    named = set(re.findall(r"`([a-z]+_[a-z_]+)`", RUNBOOK))
    assert named - settings - values <= {"max_tokens", "max_steps", "live_page"}
