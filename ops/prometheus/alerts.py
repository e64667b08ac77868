"""The alerts. Each has an entry in docs/runbook.md, and scenarios in scenarios.py."""

from collections.abc import Callable
from typing import Any

from ops.prometheus import signals as s
from ops.prometheus.signals import Clock, Signal
from spillway_telemetry import catalogue

LIVE_PAGE = '{{ or $externalLabels.spillway_url "http://localhost:8787" }}/ui'
RUNBOOK = '{{ or $externalLabels.spillway_runbook "docs/runbook.md" }}'
AGENT = "Agent {{ $labels.agent }}"
PERCENT = "{{ $value | humanizePercentage }}"

RETRY_OBJECTIVE = 0.025
"""Retries for each step that an agent may need over the long run."""
EVENTS_IN_5M, EVENTS_IN_1H = 10, 3
ENOUGH_TO_CLEAR = 20

Reader = Callable[[str], str]


def alerts(clock: Clock) -> list[dict[str, Any]]:
    def alert(name: str, severity: str, hold: str, expr: str, summary: str) -> dict[str, Any]:
        filtered = "?agent={{ $labels.agent | urlquery }}" if AGENT in summary else ""
        return {
            "alert": f"Spillway{name}",
            "expr": expr,
            "for": clock(hold),
            "labels": {"severity": severity},
            "annotations": {
                "summary": summary,
                "live_page": LIVE_PAGE + filtered,
                "runbook_url": f"{RUNBOOK}#spillway{name.lower()}",
            },
        }

    def outside_outage(expr: str) -> str:
        # An outage stays in the one-hour windows for an hour after it ends.
        outage = f'count_over_time(ALERTS{{alertname="SpillwayUpstreamErrors"}}[{clock("1h")}])'
        return f"{_group(expr)}\nunless on (job) {outage}"

    fast_burn, slow_burn = _burn(14.4, "1h", "5m", floor=5), _burn(6, "6h", "30m", floor=8)
    burning = f'{AGENT} needs {{{{ $value | printf "%.2f" }}}} retries for each step.'
    targets = 'up{job=~".*spillway.*"}'
    return [
        alert(
            "UpstreamErrors",
            "critical",
            "2m",
            # A higher floor, since one unlucky send can fail six times.
            _often(_all_agents(s.UPSTREAM_ERRORS), _all_agents(s.ATTEMPTS), 0.1, floor=8),
            f"The provider is throttling or failing {PERCENT} of requests.",
        ),
        alert(
            "CompactionRateHigh",
            "critical",
            "2m",
            _often(s.COMPACTIONS.over, s.STEPS_TRIED.over, 0.1),
            f"{AGENT} compacts on {PERCENT} of its steps.",
        ),
        alert("RetryBudgetBurn", "critical", "2m", fast_burn, burning),
        alert(
            "RetryBudgetBurn", "warning", "15m", f"{_group(slow_burn)}\nunless\n{_group(fast_burn)}", burning
        ),
        alert(
            "RetryBudgetExhausted",
            "critical",
            "2m",
            _often(s.EXHAUSTED.over, s.SENDS.over, 0.02),
            f"{AGENT} runs out of retries in {PERCENT} of its sends.",
        ),
        alert(
            "OverflowsSurfaced",
            "warning",
            "5m",
            _often(s.OVERFLOWS.over, s.SENDS.over, 0.02),
            f"{AGENT} fails {PERCENT} of its sends with a prompt that is too large.",
        ),
        alert(
            "CompactionsIneffective",
            "warning",
            "10m",
            outside_outage(_often(s.INEFFECTIVE.over, s.COMPACTIONS.over, 0.25)),
            f"{AGENT} gets no shorter prompt from {PERCENT} of its compactions.",
        ),
        alert(
            "HookSkips",
            "warning",
            "10m",
            outside_outage(_often(s.HOOK_SKIPS.over, s.SENDS.over, 0.05)),
            f"{AGENT} ends {PERCENT} of its sends on an error, without its stop hooks.",
        ),
        alert(
            "UsageIncomplete",
            "warning",
            "10m",
            outside_outage(_often(s.USAGE_INCOMPLETE.over, s.SENDS.over, 0.2)),
            f"{AGENT} has an incomplete bill for {PERCENT} of its sends.",
        ),
        alert(
            "CacheMissesCaused",
            "warning",
            "10m",
            _often(s.OUR_CACHE_MISSES.over, s.STEPS_TRIED.over, 0.25),
            f"{AGENT} loses its prompt cache to a reduction on {PERCENT} of its steps.",
        ),
        alert(
            "SpendingSpike",
            "warning",
            "10m",
            _spike(s.SPEND.over("1h"), clock),
            f'{AGENT} spends {{{{ $value | printf "%.1f" }}}} times as much as in its busiest recent hour.',
        ),
        alert(
            "StoreFailing",
            "critical",
            "2m",
            f"sum by (job) (increase({catalogue.STORE_FAILURES.name}[{clock('15m')}])) >= 2",
            "The store is failing: checkpoints are not shared or kept, and conversations are refused.",
        ),
        alert(
            "Down",
            "critical",
            "2m",
            f"{targets} == 0 or absent({targets})",
            'Prometheus cannot scrape {{ or $labels.instance "any Spillway instance" }}.',
        ),
    ]


def _often(bad: Reader, total: Reader, share: float, floor: int = EVENTS_IN_1H) -> str:
    """Five minutes are evidence enough under heavy traffic, and light traffic gets an hour."""
    sudden = _above(bad, total, share, "5m", EVENTS_IN_5M)
    sustained = f"{_above(bad, total, share, '1h', floor)}\nunless {_cleared(bad, total, share, '5m')}"
    return f"{_group(sudden)}\nor\n{_group(sustained)}"


def _burn(factor: float, long: str, short: str, floor: int) -> str:
    bad, total, share = s.RETRIES.over, s.STEPS_TRIED.over, round(factor * RETRY_OBJECTIVE, 4)
    return f"{_above(bad, total, share, long, floor)}\nunless {_cleared(bad, total, share, short)}"


def _above(bad: Reader, total: Reader, share: float, window: str, floor: int) -> str:
    # In the loop, retries can be counted before any step or send has ended.
    return f"{bad(window)} / clamp_min({total(window)}, 1) > {share}\nand {bad(window)} >= {floor}"


def _cleared(bad: Reader, total: Reader, share: float, window: str) -> str:
    """A short window clears an alert only with healthy traffic in it. An idle one proves nothing."""
    return _group(f"{bad(window)} / {total(window)} <= {share}\nand {total(window)} >= {ENOUGH_TO_CLEAR}")


def _spike(spend: str, clock: Clock) -> str:
    # The busiest hour, since a mean would make every working day a spike.
    busiest = f"max_over_time({spend}[{clock('7d')}] offset {clock('1h')})"
    known_for_a_day = f"count_over_time({spend}[{clock('7d')}] offset {clock('1d')})"
    return f"{spend} / ({busiest} > 0) > 2\nand {spend} > 1e6\nand {known_for_a_day}"


def _all_agents(signal: Signal) -> Reader:
    return lambda window: f"sum by (job) ({signal.over(window)})"


def _group(expr: str) -> str:
    return "(\n  " + expr.replace("\n", "\n  ") + "\n)"
