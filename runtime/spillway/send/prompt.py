"""The prompt of one step: the history as the current checkpoint shows it, and what is known of its size."""

from collections.abc import Sequence
from numbers import Integral

from msgspec import json
from msgspec.structs import replace

from spillway.context.checkpoint import Checkpoint, apply
from spillway.context.composition import compose
from spillway.context.message import Message
from spillway.context.plan import Prompt
from spillway.send.offload import offloaded
from spillway.send.request import Request
from spillway.send.send import Send
from spillway.upstream.limits import UNPUBLISHED
from spillway_telemetry.records import Composition

MOST_TOKENS = 10**12
LARGE = 2_000_000
WEIGHT_PER_MESSAGE = 1000
"""However short, a message takes as long to look at as this many bytes do."""


class PromptView:
    def __init__(self, send: Send) -> None:
        self._send = send
        self.request: Request
        self.limits = UNPUBLISHED
        self.messages: list[Message] = []
        self.weight = 0
        self._extra: Sequence[Message] = ()
        self._applied: tuple[Checkpoint | None, list[Message]] = (None, [])

    @property
    def published(self) -> int | None:
        """The window that the settings or the provider name."""
        listed = self.limits.max_input_tokens
        return self._send.settings.window or (
            listed if listed and listed >= self._send.memory.gauge.accepted else None
        )

    @property
    def tokens(self) -> int:
        return self._send.memory.gauge.estimate(self.weight)

    @property
    def window(self) -> int | None:
        return self._send.memory.gauge.window(self.published)

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._send.memory.checkpoint

    async def begin(self, request: Request) -> None:
        self.request = request
        self.limits = await self._send.transport.limits(request.model)

    async def update(self, extra: Sequence[Message] | None = None) -> None:
        """`extra` follows the history in this prompt only."""
        self._extra = self._extra if extra is None else extra
        history, checkpoint = self.request.history, self.checkpoint
        if checkpoint is not self._applied[0]:
            covered = history[: checkpoint.covers if checkpoint else 0]
            size = sum([message.weight + WEIGHT_PER_MESSAGE for message in covered])
            shown = await offloaded(lambda: apply(checkpoint, covered), size, above=LARGE)
            self._applied = checkpoint, shown
        self.messages = [*self._applied[1], *history[checkpoint.covers if checkpoint else 0 :], *self._extra]
        self.weight = self.request.fields.weight + sum([message.weight for message in self.messages])
        if counter := self._send.extensions.token_counter:
            counted = _as_count(counter(json.decode(await self.body(self.request.max_tokens))))
            self._send.memory.gauge = replace(self._send.memory.gauge, tokens=counted, weight=self.weight)

    async def body(self, max_tokens: int) -> bytes:
        request = self.request
        if request.original and not self.checkpoint and not self._extra and max_tokens == request.max_tokens:
            return request.original
        return await offloaded(lambda: request.body(self.messages, max_tokens), self.weight, above=LARGE)

    def snapshot(self) -> Prompt:
        request = self.request
        return Prompt(
            history=request.history,
            checkpoint=self.checkpoint,
            overhead=request.fields.weight + sum(message.weight for message in self._extra),
            tokens=self.tokens,
            recallable=request.owned,
        )

    def position_in_history(self, position: int | None) -> int | None:
        """Where a message of the prompt stands in the history, unless the checkpoint has changed it."""
        if position is None or position >= len(self.messages):
            return None
        return next((n for n, m in enumerate(self.request.history) if m is self.messages[position]), None)

    def may_fill_window(self, max_tokens: int) -> bool:
        ceiling = self._send.memory.gauge.ceiling(self.published)
        return ceiling is not None and self.tokens > max(
            ceiling * self._send.settings.headroom, ceiling - max_tokens
        )

    def depends_on_checkpoint(self) -> bool:
        gauge = self._send.memory.gauge
        if not self.checkpoint or not (ceiling := gauge.ceiling(self.published)):
            return False
        return (
            gauge.estimate(self.request.fields.weight + sum([m.weight for m in self.request.history]))
            > ceiling
        )

    async def composition(self) -> Composition | None:
        if not self.messages:
            return None
        fields, tokens = self.request.fields, self.tokens

        def measure() -> Composition:
            return compose(
                self.messages,
                system=fields.system_weight,
                tools=fields.tools_weight,
                weight=self.weight,
                tokens=tokens,
            )

        return await offloaded(measure, self.weight, above=LARGE)


def _as_count(value: object) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) <= MOST_TOKENS:
        raise TypeError(f"token_counter must return an int from 0 to {MOST_TOKENS:,}, not {value!r:.40}")
    return int(value)
