"""A mock of the Messages API and a sink for spans. It never parses a prompt, so that it takes little CPU."""

import asyncio
import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import click
import uvloop
from aiohttp import web
from msgspec import Struct, json
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ops.benchmarks.script import BYTES_PER_TOKEN, MARK, MODEL, Script, reply_pieces
from spillway.upstream.sse import frame

LIMITS = {"type": "model", "id": MODEL, "max_input_tokens": 1_000_000, "max_tokens": 128_000}
FRESH_TOKENS = 4


class Thread(Struct):
    previous_message_id: str | None = None


class Envelope(Struct):
    stream: bool = False
    thread: Thread | None = None


class Mock:
    def __init__(self) -> None:
        self.script, self.spans = Script(), 0
        self._ids = itertools.count()
        self._threads: dict[str, int] = {}
        """The size of the history that is held for each reply."""

    async def set_script(self, request: web.Request) -> web.Response:
        self.script = Script(**await request.json())
        return web.Response()

    async def model(self, request: web.Request) -> web.Response:
        return web.json_response(LIMITS)

    async def traces(self, request: web.Request) -> web.Response:
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            self.spans += sum(len(scope.spans) for scope in batch.scope_spans)
        return web.Response(content_type="application/x-protobuf")

    async def span_count(self, request: web.Request) -> web.Response:
        return web.json_response(self.spans)

    async def messages(self, request: web.Request) -> web.StreamResponse:
        body, script, reply_id = await request.read(), self.script, f"msg_{next(self._ids):024}"
        envelope, size = json.decode(body, type=Envelope), len(body)
        newest = body.rindex(MARK.encode()) + len(MARK)
        turn = int(body[newest : body.index(b"]", newest)])
        if envelope.thread:
            if previous := envelope.thread.previous_message_id:
                size += self._threads.pop(previous)
            self._threads[reply_id] = size
        elif script.steps > 1 and body.count(MARK.encode()) != turn + 1:
            raise web.HTTPBadRequest(text="The request does not hold its whole history.")

        blocks, events = _content(turn, script.deltas, turn + 1 < script.steps)
        tokens = size // BYTES_PER_TOKEN
        written = min(tokens // 2, 1000)
        usage = {
            "input_tokens": FRESH_TOKENS,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": tokens - written - FRESH_TOKENS,
            "output_tokens": 3 * script.deltas,
        }
        stop = {"stop_reason": "tool_use" if len(blocks) > 1 else "end_turn", "stop_sequence": None}
        message = {"id": reply_id, "type": "message", "role": "assistant", "model": MODEL}
        if not envelope.stream:
            whole = {**message, **stop, "content": blocks, "usage": usage}
            return web.Response(body=json.encode(whole), content_type="application/json")
        start = {**message, **dict.fromkeys(stop), "content": [], "usage": {**usage, "output_tokens": 1}}
        opening = frame({"type": "message_start", "message": start})
        ending = frame({"type": "message_delta", "delta": stop, "usage": usage})
        return await _stream(request, script, [opening, *events, ending, frame({"type": "message_stop"})])


async def _stream(request: web.Request, script: Script, events: list[bytes]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    if script.delivery == "burst":
        events = [b"".join(events)]
    for event in events[:-1]:
        await response.write(event)
        if script.delivery == "paced":
            await asyncio.sleep(script.pause)
    await response.write_eof(events[-1])
    return response


@lru_cache(1024)
def _content(turn: int, deltas: int, calls: bool) -> tuple[list[dict[str, Any]], list[bytes]]:
    arguments = ['{"path": ', f'"file-{turn + 1}"}}'] if calls else []
    pieces = reply_pieces(turn, deltas - len(arguments))
    blocks: list[dict[str, Any]] = [{"type": "text", "text": "".join(pieces)}]
    events = [*_block(0, {"type": "text", "text": ""}, "text_delta", "text", pieces)]
    if calls:
        call = {"type": "tool_use", "id": f"toolu_{turn:024}", "name": "read", "input": {}}
        blocks.append({**call, "input": json.decode("".join(arguments))})
        events += _block(1, call, "input_json_delta", "partial_json", arguments)
    return blocks, events


def _block(index: int, start: dict[str, Any], kind: str, field: str, pieces: list[str]) -> Iterator[bytes]:
    yield frame({"type": "content_block_start", "index": index, "content_block": start})
    for piece in pieces:
        yield frame({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}})
    yield frame({"type": "content_block_stop", "index": index})


@click.command()
@click.option("--port", type=int, required=True)
def main(port: int) -> None:
    mock, app = Mock(), web.Application(client_max_size=2**30)
    app.router.add_post("/v1/messages", mock.messages)
    app.router.add_get("/v1/models/{model}", mock.model)
    app.router.add_post("/v1/traces", mock.traces)
    app.router.add_put("/script", mock.set_script)
    app.router.add_get("/spans", mock.span_count)
    web.run_app(app, host="127.0.0.1", port=port, backlog=1024, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
