"""A provider that keeps only the ends of a request, so that no size of prompt holds up its other streams.

The model's name says how it answers: `window-N` rejects prompts of over N tokens, `steps-N` calls the tool
`read` until its Nth reply, and `crowd-N` paces its stream until well after N such streams are open.
"""

import asyncio
import re
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator

import aiohttp
import click
import uvloop
from aiohttp import web

from ops.benchmarks.script import BYTES_PER_TOKEN
from ops.benchmarks.upstream import Mock
from spillway.simulator import Say, events
from spillway.simulator.reply import generate
from spillway.simulator.script import filler_summary

KEPT_BYTES = 8192
WITNESS, WITNESS_PAUSE = "witness", 0.005
PACED_PAUSE, CROWDED_DELTAS = 0.25, 40
RECALL, NEEDLE = "Look it up.", "buried treasure"
FOUND = "It was found."

_arrived: Counter[str] = Counter()


async def messages(request: web.Request) -> web.StreamResponse:
    head, tail, size = b"", b"", 0
    async for piece in request.content.iter_any():
        head += piece[: KEPT_BYTES - len(head)]
        tail, size = (tail + piece[-KEPT_BYTES:])[-KEPT_BYTES:], size + len(piece)
    [model], tokens = re.findall(rb'"model": ?"([^"]+)"', head), size // BYTES_PER_TOKEN
    named = {key.decode(): int(number) for key, number in re.findall(rb"([a-z]+)-(\d+)", model)}
    if tokens > named.get("window", tokens):
        message = f"prompt is too long: {tokens} tokens > {named['window']} maximum"
        error = {"type": "invalid_request_error", "message": message}
        return web.json_response({"type": "error", "error": error}, status=400)
    say = filler_summary(1000) if "spillway-purpose" in request.headers else _say(named, tail)
    reply = generate(say, thinking=False, limit=10**6, reason_at_limit="max_tokens")
    usage = {"input_tokens": tokens, "output_tokens": reply.tokens}
    usage |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    if not re.search(rb'"stream": ?true', head + tail):
        [whole] = events.whole(reply, model.decode(), usage)
        return web.Response(body=whole.data, content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    async for data in _delivered(events.stream(reply, model.decode(), usage), model.decode(), named):
        await response.write(data)
    return response


def _say(named: dict[str, int], tail: bytes) -> Say:
    call = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}"}
    _, asked, since = tail.rpartition(RECALL.encode())
    if asked and b"tool_result" not in since:
        return Say([call | {"name": "recall", "input": {"query": NEEDLE}}])
    if asked and b"[hits 1-1 of 1]" in since:
        return Say(FOUND)
    turns = re.findall(rb"\[\[turn (\d+)\]\]", tail)
    if turns and (turn := int(turns[-1]) + 1) < named.get("steps", 0):
        return Say([call | {"name": "read", "input": {"path": f"file-{turn}"}}])
    return Say("Done.")


async def _delivered(chunks: list[events.Chunk], model: str, named: dict[str, int]) -> AsyncIterator[bytes]:
    if model == WITNESS or "crowd" in named:
        first = next(position for position, chunk in enumerate(chunks) if chunk.is_delta)
        yield b"".join(chunk.data for chunk in chunks[:first])
        chunks, left = chunks[first:], CROWDED_DELTAS
        _arrived[model] += 1
        while left:
            yield chunks[0].data
            await asyncio.sleep(WITNESS_PAUSE if model == WITNESS else PACED_PAUSE)
            left -= _arrived[model] == named.get("crowd")
    yield b"".join(chunk.data for chunk in chunks)


async def limits(request: web.Request) -> web.Response:
    """Publishes no window, so that a recovery starts with a rejection."""
    return web.json_response({"max_input_tokens": None, "max_tokens": 64_000})


async def witness(request: web.Request) -> web.StreamResponse:
    """Reads a paced stream through a gateway, far from the load's own work. Each line back is one delay."""
    asked = [{"role": "user", "content": "Go."}]
    body = {"model": WITNESS, "max_tokens": 10, "stream": True, "messages": asked}
    response = web.StreamResponse()
    url = f"{request.query['through']}/v1/messages"
    async with aiohttp.request("POST", url, json=body, timeout=aiohttp.ClientTimeout()) as stream:
        stream.raise_for_status()
        await response.prepare(request)
        last = time.monotonic()
        async for _ in stream.content.iter_any():
            gap, last = time.monotonic() - last, time.monotonic()
            await response.write(b"%f\n" % (gap - WITNESS_PAUSE))
    return response


@click.command()
@click.option("--port", type=int, required=True)
def main(port: int) -> None:
    collector, app = Mock(), web.Application(client_max_size=2**30)
    app.router.add_post("/v1/messages", messages)
    app.router.add_get("/v1/models/{model}", limits)
    app.router.add_get("/witness", witness)
    app.router.add_post("/v1/traces", collector.traces)
    app.router.add_get("/spans", collector.span_count)
    options = {"backlog": 4096, "access_log": None, "handler_cancellation": True}
    web.run_app(app, host="127.0.0.1", port=port, loop=uvloop.new_event_loop(), **options)


if __name__ == "__main__":
    main()
