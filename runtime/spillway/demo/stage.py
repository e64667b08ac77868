"""Starts the simulator and the service, and keeps the agents talking."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from random import Random

from aiohttp import ClientSession

from spillway.config import Config, parse_config
from spillway.demo import stories
from spillway.demo.clients import Chat, GatewayChat, Role
from spillway.demo.provider import Provider
from spillway.service.app import running
from spillway_telemetry.records import Listener

REPLY_SECONDS = 0.6
KEPT_DAYS = 2 / 24
PRICES = {
    stories.OPUS: {"input": 5, "output": 25},
    stories.SONNET: {"input": 3, "output": 15},
    stories.HAIKU: {"input": 1, "output": 5},
}
"""Illustrative."""
CAST: list[tuple[type[Chat], Role, stories.Story]] = [(GatewayChat, *part) for part in stories.GATEWAY]


class Stage:
    def __init__(self, url: str, provider: Provider, http: ClientSession) -> None:
        self.url, self.provider, self._http = url, provider, http
        self._random = Random(0)

    async def warm_up(self) -> None:
        """One whole conversation for each agent, at full speed, so that there is something to see."""
        await asyncio.gather(*(self._converse(*part) for part in CAST))

    async def play(self, *, incident: bool) -> None:
        """Runs until cancelled."""
        self.provider.seconds = REPLY_SECONDS
        cast = [part for part in CAST if not (incident and part[1] is stories.REVIEWER)]
        cast += [(GatewayChat, stories.REVIEWER, stories.thrashing)] * (6 if incident else 0)
        async with asyncio.TaskGroup() as agents:
            for part in cast:
                agents.create_task(self._repeat(*part))

    async def _repeat(self, door: type[Chat], role: Role, story: stories.Story) -> None:
        while True:
            await self._converse(door, role, story)
            await asyncio.sleep(REPLY_SECONDS)

    async def _converse(self, door: type[Chat], role: Role, story: stories.Story) -> None:
        await story(door(role, self._http, self.provider, Random(self._random.random())))


@asynccontextmanager
async def staged(port: int, listeners: Sequence[Listener] = ()) -> AsyncIterator[Stage]:
    provider = Provider()
    async with AsyncExitStack() as stack:
        upstream = await stack.enter_async_context(provider.simulator.serve())
        url = await stack.enter_async_context(running(_config(port, upstream), listeners))
        yield Stage(url, provider, await stack.enter_async_context(ClientSession(url)))


def _config(port: int, upstream: str) -> Config:
    return parse_config(
        {
            "port": port,
            "upstream": upstream,
            "store": ":memory:",
            "retention": {"checkpoint_days": KEPT_DAYS, "report_days": KEPT_DAYS},
            "recovery": {"backoff_seconds": 0.2},
            "prices": PRICES,
            "agents": {role.agent: {"recovery": role.recovery} for _, role, _ in CAST},
        }
    )
