"""Wraps the alert rules for the Prometheus Operator: `python -m ops.kubernetes.generate`."""

from pathlib import Path
from textwrap import indent

from ops.prometheus import generate as prometheus

RULES = Path(__file__).with_name("monitoring") / "rules.yaml"
HEADER = """\
# Generated from ops/prometheus by `python -m ops.kubernetes.generate`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: spillway
spec:
"""


def render() -> str:
    return HEADER + indent(prometheus.render().removeprefix(prometheus.HEADER), "  ")


if __name__ == "__main__":
    RULES.write_text(render())
