"""A real model, with a real window, behind the gateway. `.ci/model` fetches it."""

import asyncio
from contextlib import suppress
from pathlib import Path

import aiohttp
import anthropic
import pytest

from spillway_telemetry.records import Attempted, RecoveryEnded, Withheld
from tests.support import needs
from tests.support.histories import assistant, dialogue, tool_work, user
from tests.support.rig import rig, sdk_client

CACHE = Path(__file__).parents[2] / ".cache"
SERVER, WEIGHTS = CACHE / "llama/bin/llama-server", CACHE / "smollm2.gguf"
WINDOW = 512


@pytest.fixture
async def llama(unused_tcp_port):
    if not (SERVER.exists() and WEIGHTS.exists()):
        needs.missing("llama.cpp and its model are not in .cache: run .ci/model")
    flags = f"-c {WINDOW} -np 1 -t 1 -tb 1 --host 127.0.0.1 --port {unused_tcp_port} --temp 0"
    process = await asyncio.create_subprocess_exec(
        *(SERVER, "-m", WEIGHTS, *flags.split(), "--offline", "--no-ui", "--cache-ram", "0"),
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
    )
    url = f"http://127.0.0.1:{unused_tcp_port}"
    try:
        while not await is_healthy(url):
            assert process.returncode is None, "llama-server did not start"
            await asyncio.sleep(0.1)
        yield url
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def is_healthy(url):
    with suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", f"{url}/health") as response:
            return response.ok
    return False


@pytest.mark.parametrize(
    ("history", "stream"), [(tool_work(8, 120), True), (dialogue(10, 60), False)], ids=["tools", "chat"]
)
async def test_a_real_overflow_is_recovered_and_the_model_answers(llama, history, stream):
    messages = [*history, assistant("Anything else?"), user("What is the capital of France?")]
    async with sdk_client(llama) as direct:
        with pytest.raises(anthropic.BadRequestError, match="exceeds the available context size"):
            await direct.messages.create(model="smollm2", max_tokens=20, messages=messages)

    async with rig(upstream=llama) as r:
        reply = await r.ask(messages, model="smollm2", max_tokens=20, stream=stream)

    assert "Paris" in reply.content[0].text
    rejection = r.of(Withheld)[0]
    assert (rejection.kind, rejection.limit_tokens) == ("context_overflow", WINDOW)
    assert r.of(Attempted)[-1].prompt_tokens < WINDOW < rejection.prompt_tokens
    assert {record.result for record in r.of(RecoveryEnded)} == {"recovered"}
