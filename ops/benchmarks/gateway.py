"""The gateway beside LiteLLM and a bare relay: CPU for a request, time to first token, start and memory."""

import asyncio
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ops.benchmarks.bench import LITELLM, RELAY, SPILLWAY, Bench
from ops.benchmarks.load import Conversation, Traffic, drive
from ops.benchmarks.processes import Process
from ops.benchmarks.script import Script
from ops.benchmarks.table import Row

CLIENTS = 16
STREAMS = 200
SPANS_PER_REQUEST = 2
IDLE_SECONDS = 2
TIGHT_WINDOW = 100_000
CONFIG = f"agents.tight.recovery.window = {TIGHT_WINDOW}"

SMALL = Traffic(Script(), result_bytes=200)
LARGE = Traffic(Script(), rounds=145, result_bytes=3600, turns=10)
EACH = Script(delivery="each")


@dataclass(frozen=True)
class Case:
    work: str
    traffic: Traffic
    conversations: int
    peer: str
    ratio_at_most: str | None
    window: int | None = None
    """Spillway reduces each history to fit this, before the measurement."""


CASES = (
    Case("Small request, burst", SMALL, 2400, LITELLM, "1/10"),
    Case("600 KB history, burst", LARGE, 48, LITELLM, "1/10"),
    Case("Small request, not streamed", replace(SMALL, stream=False), 2400, LITELLM, None),
    Case("600 KB history, not streamed", replace(LARGE, stream=False), 48, LITELLM, None),
    Case("Paced stream, 200 deltas", replace(SMALL, script=Script(200, "paced", 0.005)), 48, LITELLM, "1/3"),
    Case(
        "600 KB history with a checkpoint to apply",
        replace(LARGE, headers={"spillway-agent": "tight"}),
        *(48, LITELLM, "1/5", TIGHT_WINDOW),
    ),
    Case("Small request, a write for each event", replace(SMALL, script=EACH), 2400, RELAY, "2.5"),
    Case(
        "2,000 deltas, a write for each event", replace(SMALL, script=Script(2000, "each")), 160, RELAY, "1.5"
    ),
    Case("600 KB history, a write for each event", replace(LARGE, script=EACH), 48, RELAY, "4"),
)


async def cpu(bench: Bench) -> list[Row]:
    async with bench.spillway(CONFIG) as spillway, bench.litellm() as litellm, bench.relay() as relay:
        return [
            await compare(bench, case, {SPILLWAY: spillway, LITELLM: litellm, RELAY: relay}) for case in CASES
        ]


async def compare(bench: Bench, case: Case, servers: Mapping[str, Process]) -> Row:
    await bench.play(case.traffic.script)
    figures = await bench.medians(
        (SPILLWAY, case.peer), lambda name: _cpu_ms(bench, case, name, servers[name])
    )
    return Row(case.work, "ms", figures[SPILLWAY], case.peer, figures[case.peer], case.ratio_at_most)


async def _cpu_ms(bench: Bench, case: Case, name: str, server: Process) -> float:
    # LiteLLM is slow enough for a tenth of the requests to give a steady figure.
    count = max(CLIENTS, case.conversations // 10) if name == LITELLM else case.conversations
    conversations = [Conversation(case.traffic) for _ in range(count)]
    window = case.window if name == SPILLWAY else None

    async def run(some: list[Conversation], turns: int) -> float:
        work = drive(bench.session, server.url, some, clients=CLIENTS, turns=turns, window=window)
        spans = len(some) * turns * SPANS_PER_REQUEST if name == SPILLWAY else 0
        return await bench.cpu_seconds(server, work, spans=spans) * 1000 / (len(some) * turns)

    await run(conversations if window else [Conversation(case.traffic) for _ in range(CLIENTS)], 1)
    return await run(conversations, case.traffic.turns)


async def first_token(bench: Bench) -> list[Row]:
    script = Script(100, "paced", 0.02)
    await bench.play(script)
    async with bench.spillway() as spillway, bench.litellm() as litellm:
        urls = {"direct": bench.upstream, SPILLWAY: spillway.url, LITELLM: litellm.url}

        async def run(name: str, requests: int) -> list[float]:
            conversations = [Conversation(replace(SMALL, script=script)) for _ in range(requests)]
            ramp = script.deltas * script.pause
            return await drive(
                bench.session, urls[name], conversations, clients=STREAMS, turns=1, ramp_seconds=ramp
            )

        async def p99_ms(name: str) -> float:
            await run(name, 1)
            return statistics.quantiles(await run(name, 3 * STREAMS), n=100)[-1] * 1000

        p99 = await bench.medians(urls, p99_ms)
    ours, theirs = (p99[name] - p99["direct"] for name in (SPILLWAY, LITELLM))
    return [
        Row(f"Added time to first token, p99, {STREAMS} paced streams", "ms", ours, LITELLM, theirs, "1/10")
    ]


async def start(bench: Bench) -> list[Row]:
    servers = {SPILLWAY: bench.spillway, LITELLM: bench.litellm}
    memory: dict[str, list[float]] = {name: [] for name in servers}

    async def seconds(name: str) -> float:
        async with servers[name]() as server:
            await asyncio.sleep(IDLE_SECONDS)
            memory[name].append(server.resident_megabytes)
            return server.start_seconds

    ready = await bench.medians(servers, seconds)
    idle = {name: statistics.median(samples) for name, samples in memory.items()}
    return [
        Row("Start to ready", "s", ready[SPILLWAY], LITELLM, ready[LITELLM], under=2.5),
        Row("Idle memory", "MB", idle[SPILLWAY], LITELLM, idle[LITELLM], under=150),
    ]
