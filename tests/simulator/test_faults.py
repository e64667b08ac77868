import asyncio
import json
import time

import aiohttp
import anthropic
import pytest

from spillway.simulator import Fault, Say
from tests.simulator.talk import MODEL, ask, ask_streaming, user, words


@pytest.fixture(autouse=True)
def long_replies(sim):
    sim.model = lambda body: Say(words(80))


@pytest.mark.parametrize("send", [ask, ask_streaming])
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Fault.http(429), anthropic.RateLimitError),
        (Fault.http(500), anthropic.InternalServerError),
        (Fault.http(529), anthropic.OverloadedError),
        (Fault.http(413, b""), anthropic.ContentTooLargeError),
        (Fault.stream_error(), anthropic.APIStatusError),
        (Fault.reset(), anthropic.APIConnectionError),
        (Fault.reset(400), anthropic.APIConnectionError),
        (Fault.malformed(2), json.JSONDecodeError),
    ],
)
async def test_a_fault_fails_one_request(sim, client, send, fault, error):
    sim.script(fault, Say("After"))
    with pytest.raises(error):
        await send(client)
    assert (await send(client)).content[0].text == "After"
    assert sim.tally == {("step", "fault"): 1, ("step", "ok"): 1}


async def test_an_http_fault_keeps_its_body_and_headers_and_is_free(sim, client):
    sim.faults = lambda body: Fault.http(502, "<html>Bad gateway</html>", {"retry-after": "7"})
    with pytest.raises(anthropic.APIStatusError) as caught:
        await ask(client)
    response = caught.value.response
    assert (response.text, response.headers["retry-after"]) == ("<html>Bad gateway</html>", "7")
    assert not any(sim.bill.values())


@pytest.mark.parametrize(("events", "input", "output"), [(0, 0, 0), (1, 4, 1), (5, 4, 16), (999, 4, 80)])
async def test_a_broken_stream_is_billed_for_what_was_sent(sim, client, events, input, output):
    sim.script(Fault.stream_error("api_error", events))
    with pytest.raises(anthropic.APIStatusError) as caught:
        await ask_streaming(client)
    assert (caught.value.status_code, caught.value.type) == (200, "api_error")
    assert (sim.bill["input_tokens"], sim.bill["output_tokens"]) == (input, output)


async def test_a_cut_ends_cleanly_at_the_byte(sim, url):
    sim.script(Fault.cut(700))
    body = {"model": MODEL, "max_tokens": 99, "messages": [user("Hello")], "stream": True}
    async with aiohttp.request(
        "POST", f"{url}/v1/messages", json=body, headers={"x-api-key": "k"}
    ) as response:
        assert len(await response.read()) == 700


async def test_a_reply_without_usage_is_still_billed(sim, client):
    sim.script(Fault.no_usage())
    assert (await ask(client)).usage is None
    assert sim.bill["output_tokens"] == 80


async def test_stalls_and_delays_only_slow_a_reply(sim, client):
    sim.delta_delay = 0.01
    sim.script(Fault.stall(0.1, after_events=2))
    started = time.monotonic()
    assert (await ask_streaming(client)).content[0].text == words(80)
    assert time.monotonic() - started > 0.19


async def test_a_client_that_leaves_stops_the_bill(sim, client):
    sim.script(Fault.stall(0.3, after_events=4))
    async with await ask(client, stream=True) as stream:
        await anext(stream)
    await asyncio.sleep(0.4)
    assert sim.bill["output_tokens"] == 8
