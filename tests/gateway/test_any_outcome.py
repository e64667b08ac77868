"""Seeded runs of the whole gateway against an upstream that fails in every way it can."""

import random

import pytest

from spillway.recovery.budgets import call_bound
from spillway.settings import Recovery
from spillway.simulator import Fault, Say, Simulator
from spillway_telemetry.records import SendEnded
from tests.support.histories import call, dialogue, prose, tool_work
from tests.support.rig import rig

FAULTS = [
    Fault.http(400, "prompt is too long"),
    Fault.http(400, "prompt is too long: 9000 tokens > 5000 maximum"),
    Fault.http(400, "input length and `max_tokens` exceed context limit: 3000 + 9000 > 8000"),
    Fault.http(400, "max_tokens: 400 > 90, which is the maximum allowed number of output tokens"),
    Fault.http(400, "The block is bound to a different conversation"),
    Fault.http(413, "Request exceeds the maximum size"),
    Fault.http(429),
    Fault.stream_error(),
    Fault.reset(),
    Fault.no_usage(),
]
REPLIES = [Say("Done."), Say(prose(9000)), Say([call(9000, body=prose(9000))]), Say("So", "max_tokens")]
SETTINGS = {"max_output_tokens": 50_000}


@pytest.mark.parametrize("seed", range(6))
async def test_truncation_continuation_and_compaction_cannot_feed_each_other(seed):
    rng = random.Random(seed)
    sim = Simulator(window=8000, publish_window=seed % 2 == 0, model=lambda body: rng.choice(REPLIES))
    sim.faults = lambda body: rng.choice(FAULTS) if rng.random() < 0.7 else None
    async with rig(sim, recovery=SETTINGS) as r:
        for number in range(25):
            before = len(sim.requests)
            history = rng.choice([dialogue, tool_work])(rng.randrange(60))
            response = await r.post(history, {"x-api-key": f"k{number}"}, stream=rng.random() < 0.5)
            body = await response.text()
            assert len(sim.requests) - before <= call_bound(Recovery(**SETTINGS), steps=1)
            assert response.status != 500
            end = r.of(SendEnded)[number]
            if end.status == "completed":
                assert response.status == 200 and "event: error" not in body
            if end.usage_complete:
                assert end.tokens.output == sum(seen.usage["output_tokens"] for seen in sim.requests[before:])
    assert sim.invalid == []
