"""Deltas that a reader of events is left with must be those of a stored message."""

from spillway.simulator import Fault, Say, Simulator
from tests.agent.doors import open_door, prose
from tests.agent.test_loop import shown


async def test_a_continuation_that_breaks_off_for_good_is_discarded():
    sim = Simulator(output_cap=100)
    sim.script(Say(prose(100)), Fault.stream_error(after_events=5))
    async with open_door("library", sim, {"backoff_retries": 0}, max_tokens=100) as door:
        events = [event async for event in (await door.conversation()).stream("Write.")]
    result = events[-1].result
    assert (result.status, result.error.kind) == ("failed", "transient")
    assert result.text and shown(events) == result.text
