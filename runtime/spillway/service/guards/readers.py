"""Cuts off clients that have stopped reading, which would hold a request and its upstream call for ever."""

import time
from asyncio import Transport

from aiohttp import web

from spillway_telemetry.records import Refused, ServiceListener


class StalledReaders:
    """Looks at the connections from outside, so that a write costs no timer."""

    def __init__(self, server: web.Server, seconds: float, listener: ServiceListener) -> None:
        self._server, self._seconds, self._listener = server, seconds, listener
        self._unchanged_since: dict[tuple[Transport, int], float] = {}

    async def sweep(self) -> None:
        now = time.monotonic()
        backlogs = [
            (link, size) for link in transports(self._server) if (size := link.get_write_buffer_size())
        ]
        self._unchanged_since = {backlog: self._unchanged_since.get(backlog, now) for backlog in backlogs}
        for (link, _), since in self._unchanged_since.items():
            if now - since >= self._seconds:
                link.abort()
                self._listener(Refused("slow_client"))


def transports(server: web.Server) -> list[Transport]:
    return [connection.transport for connection in server.connections if connection.transport]
