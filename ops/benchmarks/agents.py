"""CPU for a step of an agent: Spillway's library and service beside other loops."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ops.benchmarks import peers
from ops.benchmarks.bench import Bench
from ops.benchmarks.load import events_of
from ops.benchmarks.processes import Process, spawn
from ops.benchmarks.script import MAX_TOKENS, MODEL, READ_TOOL, TASK, Script, read, reply_pieces
from ops.benchmarks.table import Row

STEPS = 100
SPANS_PER_STEP = 2
WARM_UP = Script(steps=5)
SCRIPTS = {"burst": Script(steps=STEPS), "paced": Script(delivery="paced", pause=0.002, steps=STEPS)}
PEERS = {
    "SDK `tool_runner`": ("sdk", "sdk_tool_runner"),
    "SDK `tool_runner` on aiohttp": ("sdk", "sdk_tool_runner aiohttp"),
    "SDK `messages.stream`": ("sdk", "sdk_stream"),
    "SDK `messages.stream` on aiohttp": ("sdk", "sdk_stream aiohttp"),
    "Pydantic AI": ("pydantic-ai", "with_pydantic_ai"),
    "LangChain": ("langchain", "with_langchain"),
    "Strands": ("strands", "with_strands"),
}
FLOOR = "bare aiohttp loop"


class Loop(NamedTuple):
    process: Process
    converse: Callable[[], Awaitable[str]]
    traced: bool


async def cpu(bench: Bench) -> list[Row]:
    rows = []
    async with AsyncExitStack() as stack:
        ours = await our_loops(bench, stack)
        others = {
            name: await _worker(bench, stack, peers.program(peer), program, traced=False)
            for name, (peer, program) in {**PEERS, FLOOR: ("sdk", "floor")}.items()
        }
        loops = ours | others
        for loop in loops.values():
            await step_ms(bench, loop, WARM_UP)
        for delivery, script in SCRIPTS.items():
            ms = await bench.medians(loops, lambda name, script=script: step_ms(bench, loops[name], script))
            fastest = min(PEERS, key=ms.__getitem__)
            pairs = [(door, fastest, "1/2") for door in ours]
            pairs += [("library", name, None) for name in others if name != fastest]
            rows += [
                Row(f"Step, {delivery}, {door}", "ms", ms[door], peer, ms[peer], target)
                for door, peer, target in pairs
            ]
    return rows


async def our_loops(bench: Bench, stack: AsyncExitStack) -> dict[str, Loop]:
    service, python = await stack.enter_async_context(bench.spillway()), Path(sys.executable)
    over_http = partial(_converse_over_http, bench, service.url)
    return {
        "library": await _worker(bench, stack, python, "with_spillway", traced=True),
        "library with events": await _worker(bench, stack, python, "with_spillway stream", traced=True),
        "service": Loop(service, partial(over_http, events=False), traced=True),
        "service with events": Loop(service, partial(over_http, events=True), traced=True),
    }


async def step_ms(bench: Bench, loop: Loop, script: Script) -> float:
    async def converse() -> None:
        if (reply := await loop.converse()) != "".join(reply_pieces(script.steps - 1, script.deltas)):
            raise RuntimeError(f"The wrong last reply: {reply!r}") from loop.process.failure()

    await bench.play(script)
    spans = script.steps * SPANS_PER_STEP if loop.traced else 0
    return await bench.cpu_seconds(loop.process, converse(), spans=spans) * 1000 / script.steps


async def _worker(bench: Bench, stack: AsyncExitStack, python: Path, program: str, *, traced: bool) -> Loop:
    env = {
        "ANTHROPIC_BASE_URL": bench.upstream,
        **(bench.tracing if traced else {"OTEL_SDK_DISABLED": "true"}),
    }
    module, *arguments = program.split()
    command = (python, "-m", f"ops.benchmarks.loops.{module}", *arguments)
    process = await stack.enter_async_context(
        spawn(module, *command, folder=bench.new_folder(), env=env, piped=True)
    )

    async def converse() -> str:
        process.child.stdin.write(b"\n")
        return (await process.child.stdout.readline()).decode().rstrip("\n")

    return Loop(process, converse, traced)


async def _converse_over_http(bench: Bench, url: str, *, events: bool) -> str:
    """The caller runs the tool, so each step is a request of its own."""
    agent = {"model": MODEL, "max_tokens": MAX_TOKENS, "tools": [READ_TOOL]}
    async with bench.session.post(f"{url}/conversations", json=agent, raise_for_status=True) as response:
        sends = f"{url}/conversations/{(await response.json())['id']}/sends"
    target, content, accept = sends, TASK, {"accept": "text/event-stream"} if events else {}
    while True:
        async with bench.session.post(target, json={"content": content}, headers=accept) as response:
            response.raise_for_status()
            result = events_of(await response.read())[-1]["result"] if events else await response.json()
        if result["status"] != "awaiting_tools":
            return result["content"][0]["text"]
        target, call = f"{sends}/{result['id']}/tool_results", result["content"][-1]
        content = [{"type": "tool_result", "tool_use_id": call["id"], "content": await read(**call["input"])}]
