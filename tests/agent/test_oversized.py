"""The loop can hand back what it clips, so no message is too large for it."""

import pytest

from spillway import Agent
from spillway.simulator import Simulator
from tests.support.histories import prose
from tests.support.rig import MODEL, sdk_client


@pytest.mark.parametrize(
    "limit", [{}, {"publish_window": False}, {"publish_window": False, "numberless": True}], ids=str
)
@pytest.mark.parametrize("earlier", [[], ["Hello."]], ids=len)
async def test_a_message_larger_than_the_window_is_clipped_and_kept_whole(limit, earlier):
    sim, message = Simulator(window=8000, **limit), f"Begin. {prose(30_000)} End."
    async with sim.serve() as url, sdk_client(url) as client, Agent(model=MODEL, client=client) as agent:
        conversation = agent.conversation()
        for content in (*earlier, message, "And now?"):
            assert (await conversation.send(content)).status == "completed"
        assert any(message == stored["content"][0]["text"] for stored in await conversation.messages())
    assert all(part in sim.requests[-1].raw for part in (b"Begin.", b"End.", b"recall handle"))
