"""A history in a reference cycle stays until a full collection, which then stalls every stream."""

import asyncio
import gc

import pytest

from spillway.context.message import Message
from spillway.simulator import Fault, Simulator
from tests.agent.doors import Remote
from tests.support.histories import dialogue, tool_work, user
from tests.support.rig import MODEL, rig


@pytest.fixture
def garbage():
    """A function that gives the messages that only a collection could have freed."""

    def messages():
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        return [found for found in gc.garbage if isinstance(found, Message)]

    gc.collect()
    gc.disable()
    yield messages
    gc.set_debug(0)
    gc.garbage.clear()
    gc.enable()


@pytest.mark.parametrize("history", [[user("Hello.")], tool_work(40), dialogue(40)], ids=len)
@pytest.mark.parametrize("stream", [False, True])
async def test_the_gateway_frees_a_history_when_its_request_ends(garbage, history, stream):
    async with rig(Simulator(window=8000, publish_window=False)) as service:
        service.sim.script(Fault.cut(10))
        await service.ask(history, stream=stream)
        await asyncio.sleep(0.05)
        assert len(garbage()) == 0


async def test_a_deleted_conversations_history_is_freed(garbage):
    async with rig(Simulator(window=8000, publish_window=False)) as service:
        conversation = await Remote.create(service.http, model=MODEL, max_tokens=100, messages=dialogue(40))
        await conversation.send("Go on.")
        await conversation.delete()
        assert len(garbage()) == 0
