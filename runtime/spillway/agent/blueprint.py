"""An agent, ready to run: its options, its code and its way to the provider."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from spillway.agent.hooks import StopHook
from spillway.agent.options import Options
from spillway.agent.tools.function import function_tool
from spillway.agent.tools.mcp import McpConnection
from spillway.agent.tools.tool import Tool
from spillway.send.ports import Extensions
from spillway.upstream.limits import ModelLimits
from spillway.upstream.sdk import SdkTransport
from spillway.upstream.transport import Purpose, Response, Transport
from spillway_telemetry.records import Listener

UNNAMED = "default"


class Blueprint(Struct, frozen=True, kw_only=True):
    name: str
    options: Options
    transport: Transport
    listener: Listener
    extensions: Extensions
    tools: Sequence[Tool] = ()
    mcp: Sequence[McpConnection] = ()
    stop_hooks: Sequence[StopHook] = ()

    @property
    def model(self) -> str:
        return self.options.model or ""


def as_tool(tool: Tool | Callable[..., Any]) -> Tool:
    return tool if isinstance(tool, Tool) else function_tool(tool)


class LazyTransport:
    """Makes its client at the first call, and in a thread: importing the SDK takes over a second."""

    def __init__(self, make_client: Callable[[], Any], betas: Sequence[str]) -> None:
        self._make_client, self._betas = make_client, betas
        self._making: asyncio.Future[Any] | None = None
        self._transport: Transport | None = None

    async def post(self, body: bytes, purpose: Purpose) -> Response:
        return await (self._transport or await self._connect()).post(body, purpose)

    async def limits(self, model: str) -> ModelLimits:
        return await (self._transport or await self._connect()).limits(model)

    async def close(self) -> None:
        making, self._making, self._transport = self._making, None, None
        if making:
            await (await making).close()

    async def _connect(self) -> Transport:
        making = self._making = self._making or asyncio.ensure_future(asyncio.to_thread(self._make_client))
        try:
            client = await asyncio.shield(making)
        except Exception:
            self._making = None
            raise
        self._transport = SdkTransport(client, self._betas)
        return self._transport
