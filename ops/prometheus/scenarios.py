"""Traffic to test the rules on. Each scenario names every alert that is firing at its end."""

from dataclasses import dataclass, field

from spillway_telemetry import catalogue as c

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
