"""Whole sends that outgrow the window, on each cloud."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spillway import Agent
from spillway.simulator import Say, Simulator
from spillway_telemetry.spans import Spans
from tests.support.clouds import CLOUDS, KEY, cloud, configured_send

pytestmark = pytest.mark.parametrize("kind", CLOUDS)

exported, tracing = InMemorySpanExporter(), TracerProvider()
tracing.add_span_processor(SimpleSpanProcessor(exported))
trace = Spans(tracing)


def read(n: int) -> str:
    return f"line {n} of code\n" * 150


def long_task():
    sim = Simulator(window=8000)
    calls = [Say([{"type": "tool_use", "name": "read", "input": {"n": n}}]) for n in range(20)]
    sim.script(
        *calls, Say([{"type": "tool_use", "name": "recall", "input": {"handle": "m2.0"}}]), Say("Fixed.")
    )
    return sim


def check(sim):
    assert sim.tally["step", "overflow"] >= 1 and sim.tally["step", "ok"] == 22 and sim.invalid == []
    [recalled] = sim.requests[-1].body["messages"][-1]["content"]
    assert "line 0 of code" in str(recalled["content"])


async def test_as_the_client_of_an_agent(kind):
    async with (
        cloud(kind, sim := long_task()) as at,
        at.client() as client,
        Agent(at.model, client=client, tools=[read], max_tokens=200) as agent,
    ):
        result = await agent.conversation().send("Fix the build.")
    assert (result.status, result.content[0]["text"]) == ("completed", "Fixed.")
    check(sim)


async def test_from_the_config(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-clouds")
    async with cloud(kind, sim := long_task()) as at:
        agent = {"model": at.model, "provider": at.provider, "tools": [f"{__name__}:read"], "max_tokens": 200}
        result = await configured_send(tmp_path, at.url + "/unused", **agent)
    assert (result["status"], result["content"][0]["text"]) == ("completed", "Fixed.")
    assert "not-for-clouds" not in str([headers for _, headers, _ in at.seen])
    check(sim)


async def test_a_missing_key_fails_the_send_and_not_the_service(kind, tmp_path):
    async with cloud(kind, Simulator()) as at:
        result = await configured_send(tmp_path, at.url + "/unused", model=at.model, provider=at.provider)
    assert (result["status"], result["attempts"], result["error"]["kind"]) == ("failed", 1, "fatal")
    assert "CLOUD_KEY is not set" in result["error"]["message"] and at.seen == []


async def test_spans_name_the_provider_as_the_sdk_does(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", KEY)
    async with cloud(kind, Simulator()) as at, at.client() as client:
        async with Agent(at.model, client=client, listeners=[trace]) as agent:
            await agent.conversation().send("Hello.")
        options = {"model": at.model, "provider": at.provider, "listeners": [f"{__name__}:trace"]}
        await configured_send(tmp_path, at.url + "/unused", **options)
    spans = [span.attributes for span in exported.get_finished_spans()]
    exported.clear()
    assert [span["gen_ai.provider.name"] for span in spans] == [client._gen_ai_provider_name] * 4
    assert all(chat["gen_ai.request.stream"] and chat["gen_ai.response.model"] for chat in spans[::2])
