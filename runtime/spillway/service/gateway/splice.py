"""One clean stream out of several attempts, for a client that allows the output cascade."""

import re
from typing import Any

from aiohttp import web

from spillway.context.message import is_call, is_thinking
from spillway.send.driver import Step
from spillway.send.output import is_keepable
from spillway.service.gateway.responses import spliced_usage
from spillway.service.gateway.stream import ClientStream, Headers
from spillway.upstream.sse import DELTAS, Event, frame

_INDEX = re.compile(rb'"index":\s*(\d+)')


class SplicedStream(ClientStream):
    """Releases exactly what `output.salvage` would keep. The rest waits until the reply is whole."""

    needs_content = True

    def __init__(self, request: web.BaseRequest, headers_for: Headers, ping_seconds: float | None) -> None:
        super().__init__(request, headers_for, ping_seconds)
        self._started = self._continuing = False
        self._next_index = 0
        self._unclosed: dict[int, str] = {}
        self._saw_call = False
        self._waiting: list[Event] = []
        self._indices: dict[Any, int | None] = {}

    async def forward(self, events: list[Event]) -> None:
        for event in events:
            self._waiting.append(event)
            block = event.data.get("content_block", {})
            self._saw_call = self._saw_call or is_call(block)
            if not self._saw_call and (is_keepable(block) or any(delta.delta.text for delta in event.deltas)):
                self._release(self._waiting)
                self._waiting, self.delivered = [], True
        if self._held:
            await self._flush()

    def discard(self) -> None:
        self._begin_attempt()

    def carry_on(self) -> None:
        self._continuing = True
        self._begin_attempt()

    async def finish(self, step: Step) -> web.StreamResponse:
        ending = [event for event in self._waiting if event.name in ("message_delta", "message_stop")]
        usable = ("message_start",) if step.error else None
        self._release([e for e in self._waiting if e not in ending and (not usable or e.name in usable)])
        self._close_blocks()
        for event in ending:
            spliced = self._continuing and event.name == "message_delta"
            self._held.append(frame({**event.data, "usage": spliced_usage(step)}) if spliced else event.raw)
        return await super().finish(step)

    def _begin_attempt(self) -> None:
        self.delivered = self._saw_call = False
        self._waiting, self._indices = [], {}

    def _release(self, events: list[Event]) -> None:
        for event in events:
            if event.name == "message_start":
                self._held += [] if self._started else [event.raw]
                self._started = True
            elif event.name == "content_block_start":
                self._start_block(event)
            elif event.name == DELTAS:
                if event.deltas and self._indices.get(event.deltas[0].index) is not None:
                    self._held.append(
                        _INDEX.sub(self._renumbered, event.raw) if self._continuing else event.raw
                    )
            elif event.name != "content_block_stop":
                self._held.append(event.raw)
            elif (index := self._indices.get(event.data["index"])) is not None:
                self._unclosed.pop(index, None)
                self._held.append(frame({**event.data, "index": index}) if self._continuing else event.raw)

    def _start_block(self, event: Event) -> None:
        block, theirs = event.data.get("content_block", {}), event.data["index"]
        if self._continuing and is_thinking(block):
            self._indices[theirs] = None
            return
        if not any(index is not None for index in self._indices.values()):
            # A continuation's text goes on in the block that was cut.
            cut_text = next((index for index, kind in self._unclosed.items() if kind == "text"), None)
            if cut_text is not None and block.get("type") == "text" and not block.get("text"):
                self._indices[theirs] = cut_text
                return
            self._close_blocks()
        index = self._indices[theirs] = self._next_index
        self._next_index += 1
        self._unclosed[index] = str(block.get("type"))
        self._held.append(frame({**event.data, "index": index}) if self._continuing else event.raw)

    def _close_blocks(self) -> None:
        self._held += [frame({"type": "content_block_stop", "index": index}) for index in self._unclosed]
        self._unclosed.clear()

    def _renumbered(self, match: re.Match[bytes]) -> bytes:
        return b'"index":%d' % (self._indices.get(int(match[1])) or 0)
