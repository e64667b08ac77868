"""The client's stream. Its headers wait for content, so that an error before that keeps its status."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiohttp import web
from multidict import CIMultiDict

from spillway.send.driver import Step
from spillway.send.ports import Outlet
from spillway.upstream.sse import DELTAS, Event, frame

PING = frame({"type": "ping"})
CONTENT = (DELTAS, "content_block_stop")

Headers = Callable[[Mapping[str, str]], CIMultiDict[str]]


class ClientStream(Outlet):
    """Relays the bytes of the one attempt that delivers content."""

    needs_content = False

    def __init__(self, request: web.BaseRequest, headers_for: Headers, ping_seconds: float | None) -> None:
        """`ping_seconds` is None for a client that did not ask for a stream."""
        self._request, self._headers_for, self._ping_seconds = request, headers_for, ping_seconds
        self._upstream_headers: Mapping[str, str] = {}
        self._response: web.StreamResponse | None = None
        self._held: list[bytes] = []
        self._holding = False
        self._silent = True
        self._timer: asyncio.TimerHandle | None = None
        self._pinging: asyncio.Task[None] | None = None

    @property
    def committed(self) -> bool:
        return self._response is not None

    def hold(self, until_whole: bool) -> None:
        self._holding = until_whole

    def open(self, headers: Mapping[str, str]) -> None:
        self._upstream_headers = headers
        self.recovering()

    async def forward(self, events: list[Event]) -> None:
        for event in events:
            self._held.append(event.raw)
            self.delivered = self.delivered or (event.name in CONTENT and not self._holding)
        # The last piece waits for `finish`, which saves a write.
        if self.delivered and events and events[-1].name != "message_stop":
            await self._flush()

    def recovering(self) -> None:
        if self._timer is None and self._ping_seconds:
            self._timer = asyncio.get_running_loop().call_later(self._ping_seconds, self._tick)

    def discard(self) -> None:
        self._held.clear()

    async def finish(self, step: Step) -> web.StreamResponse:
        return await self._end(b"".join(self._held))

    async def fail(self, error_event: bytes) -> web.StreamResponse:
        return await self._end(b"".join(self._held if self.delivered else ()) + error_event)

    def close(self) -> None:
        for pending in (self._timer, self._pinging):
            if pending:
                pending.cancel()

    async def _end(self, data: bytes) -> web.StreamResponse:
        self.close()
        if self._response is None:
            return web.Response(body=data, headers=self._headers())
        await self._response.write_eof(data)
        return self._response

    async def _flush(self) -> None:
        data = b"".join(self._held)
        self._held.clear()
        await self._write(data)

    async def _write(self, data: bytes) -> None:
        self._silent = False
        if self._response is None:
            self._response = web.StreamResponse(headers=self._headers())
            await self._response.prepare(self._request)
        await self._response.write(data)

    def _headers(self) -> CIMultiDict[str]:
        headers = self._headers_for(self._upstream_headers)
        headers.setdefault("content-type", "text/event-stream")
        return headers

    def _tick(self) -> None:
        if self._silent and (self._pinging is None or self._pinging.done()):
            self._pinging = asyncio.create_task(self._ping())
        self._silent, self._timer = True, None
        self.recovering()

    async def _ping(self) -> None:
        with suppress(ConnectionError):
            await self._write(PING)
        self._silent = True
