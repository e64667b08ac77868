"""`spillway.Agent`: the agent loop inside a Python program."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, Self

from msgspec import json, to_builtins

from spillway.agent import content, tickets
from spillway.agent.blueprint import UNNAMED, Blueprint, LazyTransport, as_tool
from spillway.agent.errors import InvalidInput
from spillway.agent.events import AnyEvent, Result
from spillway.agent.feed import event_of
from spillway.agent.hooks import StopHook
from spillway.agent.options import Options, Seconds
from spillway.agent.providers import make_client
from spillway.agent.runner import Ask, Runner, Ticket, new_conversation_id
from spillway.agent.toolbox import check_names
from spillway.agent.tools.mcp import McpConnection, McpServer
from spillway.agent.tools.tool import Tool
from spillway.recovery.failure import Classifier
from spillway.send.ports import Extensions, Summariser, TokenCounter
from spillway.settings import Price
from spillway.store import Store
from spillway.store.ledger import Address
from spillway.upstream.sdk import SdkTransport
from spillway_telemetry.export import captures_content
from spillway_telemetry.fanout import fan_out
from spillway_telemetry.logs import Logs
from spillway_telemetry.records import Listener
from spillway_telemetry.spans import Spans

Content = str | Sequence[Mapping[str, Any]]

VALID_ID = re.compile(r"[!-~]{1,128}")


class Agent:
    """`options` are the fields of `Options`: `system`, `max_steps`, `recovery` and so on."""

    def __init__(
        self,
        model: str,
        *,
        name: str = UNNAMED,
        tools: Sequence[Tool | Callable[..., Any]] = (),
        mcp_servers: Mapping[str, McpServer] | None = None,
        stop_hooks: Sequence[StopHook] = (),
        client: Any = None,
        store: str | os.PathLike[str] | None = None,
        lease_seconds: float = 15,
        classifier: Classifier | None = None,
        summariser: Summariser | None = None,
        token_counter: TokenCounter | None = None,
        listeners: Sequence[Listener] = (),
        prices: Mapping[str, Price] | None = None,
        **options: Any,
    ) -> None:
        # Through plain data, so that the limits on a `Recovery` that was built in code are checked too.
        settings = content.checked(to_builtins({"model": model, **options}), Options, "")
        own = [as_tool(tool) for tool in tools]
        check_names(own, settings.tool_definitions)
        if not all(map(callable, stop_hooks)):
            raise InvalidInput("stop_hooks: each must be a function")
        self._lease_seconds = content.checked(lease_seconds, Seconds, "lease_seconds")
        self._location = ":memory:" if store is None else os.fspath(store)
        self._default = LazyTransport(partial(make_client, None, None), settings.betas)
        self._logs, self._listeners = Logs(), listeners
        self._opening: asyncio.Future[Runner] | None = None
        self._listener: Listener
        self._blueprint = Blueprint(
            name=name,
            options=settings,
            transport=self._default if client is None else SdkTransport(client, settings.betas),
            listener=lambda info, record: self._listener(info, record),
            extensions=Extensions(
                classifier=classifier,
                summariser=summariser,
                token_counter=token_counter,
                prices=prices or {},
                capture_content=captures_content(),
            ),
            tools=own,
            mcp=[McpConnection(label, server) for label, server in (mcp_servers or {}).items()],
            stop_hooks=tuple(stop_hooks),
        )

    def conversation(
        self, id: str | None = None, *, messages: Sequence[Mapping[str, Any]] = ()
    ) -> "Conversation":
        """The conversation with this id. If there is none, it starts with `messages`."""
        if id is not None and not VALID_ID.fullmatch(id):
            raise InvalidInput("id: must be 1 to 128 printable ASCII characters, without spaces")
        history = content.imported(content.plain(messages, "messages"), trusted=True) if messages else []
        return Conversation(self, id or new_conversation_id(), history)

    async def close(self) -> None:
        """Running sends stay in the store, to be resumed. A `client` that was given stays open."""
        opening, self._opening = self._opening, None
        if opening:
            runner = await opening
            await runner.close(0)
            await runner.store.close()
        await asyncio.gather(self._default.close(), *(server.close() for server in self._blueprint.mcp))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _runner(self) -> Runner:
        if self._opening is None or self._opening.cancelled():
            self._opening = asyncio.ensure_future(self._open())
        try:
            return await asyncio.shield(self._opening)
        except Exception:
            self._opening = None
            raise

    async def _open(self) -> Runner:
        store = await Store.open(self._location)
        # Reports serve the live page and `spillway explain`, which cannot reach a store in memory.
        reports = [] if self._location == ":memory:" else [store.reports.writer(self._logs.service)]
        self._listener = fan_out(Spans(), self._logs, *reports, *self._listeners)
        return Runner(
            store, lambda *_: self._blueprint, lease_seconds=self._lease_seconds, listener=self._logs.service
        )


class Conversation:
    """Cancelling a call that waits for a send, or leaving its stream, cancels the send."""

    def __init__(self, agent: Agent, id: str, history: list[bytes]) -> None:
        self.id = id
        self._agent, self._address = agent, Address(id, "", "library")
        self._history = history
        self._created_in: Runner | None = None

    async def send(self, content: Content, *, idempotency_key: str | None = None) -> Result:
        """Runs the loop to its end. What goes wrong on the way is in the result, and is not raised."""
        return await self._result(await self._start(content, None, idempotency_key, quiet=True))

    async def stream(
        self, content: Content, *, idempotency_key: str | None = None
    ) -> AsyncGenerator[AnyEvent]:
        """As `send`, or as `tool_results` if the content holds any. The last event has the result."""
        runner, finished = await self._runner(), False
        head = await runner.head(self._address)
        answers = not isinstance(content, str) and any(b.get("type") == "tool_result" for b in content)
        ticket = await self._start(content, head.send if answers else None, idempotency_key, quiet=False)
        try:
            async with aclosing(tickets.follow(runner, ticket)) as batches:
                async for frames in batches:
                    for event in map(event_of, frames):
                        finished = event.type == "result"
                        yield event
        finally:
            if not finished:
                await _abandon(runner, ticket)

    async def tool_results(self, content: Content, *, idempotency_key: str | None = None) -> Result:
        """Resumes a send that is `awaiting_tools`: `tool_result` blocks, then any user blocks."""
        head = await (await self._runner()).head(self._address)
        return await self._result(await self._start(content, head.send, idempotency_key, quiet=True))

    async def resume(self) -> Result | None:
        """The latest send's result, or None if there is no send. After a crash, this carries it on."""
        ticket = await self._latest()
        return await self._result(ticket) if ticket else None

    async def cancel(self) -> Result | None:
        ticket = await self._latest()
        return await tickets.cancel(await self._runner(), ticket) if ticket else None

    async def messages(self) -> list[dict[str, Any]]:
        """The whole stored history, whatever the prompt has lost."""
        runner = await self._runner()
        head = await runner.head(self._address)
        return [json.decode(body) for body in await runner.ledger.messages(self.id, 0, head.length)]

    async def delete(self) -> None:
        await tickets.delete(await self._runner(), self._address, UNNAMED)

    async def _runner(self) -> Runner:
        runner = await self._agent._runner()
        if self._created_in is not runner:
            await runner.ledger.create(self._address, self._agent._blueprint.name, messages=self._history)
            self._created_in, self._history = runner, []
        return runner

    async def _latest(self) -> Ticket | None:
        runner = await self._runner()
        send = (await runner.head(self._address)).send
        return await runner.ticket(self._address, send) if send else None

    async def _start(self, given: Content, send: str | None, key: str | None, *, quiet: bool) -> Ticket:
        blocks = content.user_blocks(content.plain(given, "content"), trusted=True)
        runner = await self._runner()
        starting = runner.start(Ask(address=self._address, blocks=blocks, send=send, key=key, quiet=quiet))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            await asyncio.wait([starting])
            if not starting.cancelled() and not starting.exception():
                await _abandon(runner, starting.result())
            raise

    async def _result(self, ticket: Ticket) -> Result:
        runner = await self._runner()
        try:
            return await tickets.result(runner, ticket)
        except asyncio.CancelledError:
            await _abandon(runner, ticket)
            raise


async def _abandon(runner: Runner, ticket: Ticket) -> None:
    """Nobody is waiting any more, so the spending stops. A send that another process holds is its own."""
    if run := runner.holder.runs.get(ticket.send):
        run.stop("cancelled")
        await asyncio.wait([run.task], timeout=tickets.STOP_SECONDS)
