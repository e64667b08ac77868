"""What a door asks of the driver for one step."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Raw, Struct, json

from spillway.context.checkpoint import marked
from spillway.context.message import Message

SMALLEST_THINKING_BUDGET = 1024
CACHE_MARKER = {"type": "ephemeral"}


class Fields:
    """A request apart from its messages, each value still in its own bytes."""

    def __init__(self, values: Mapping[str, Raw]) -> None:
        self.values = values
        self.system_weight = len(values.get("system", b""))
        self.tools_weight = _loaded_weight(bytes(values.get("tools", b"")))
        self.weight = self.system_weight + self.tools_weight

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Fields":
        return cls({name: Raw(json.encode(value)) for name, value in values.items()})

    def object(self, name: str) -> dict[str, Any]:
        value = json.decode(self.values[name]) if name in self.values else None
        return value if isinstance(value, dict) else {}


class Request(Struct, frozen=True, kw_only=True):
    model: str
    max_tokens: int
    fields: Fields
    history: Sequence[Message]
    original: bytes | None = None
    """The caller's own bytes, sent whenever nothing has to change."""
    owned: bool = False
    """Spillway holds the history, so it places cache markers, clips on arrival and offers recall."""
    rewritable: bool = True
    proactive: bool = True
    """Whether a checkpoint may be made ahead of a rejection."""
    recovers_output: bool = True
    output_limit: int | None = None
    """Output tokens over all the step's attempts."""

    @property
    def wants_stream(self) -> bool:
        return bytes(self.fields.values.get("stream", b"")) == b"true"

    def body(self, messages: Sequence[Message], max_tokens: int) -> bytes:
        values: dict[str, Any] = dict(self.fields.values)
        if max_tokens:
            values["max_tokens"] = max_tokens
        asked = self.fields.object("thinking").get("budget_tokens") if max_tokens < self.max_tokens else None
        if isinstance(asked, int) and asked >= max_tokens:
            budget = max(max_tokens // 2, SMALLEST_THINKING_BUDGET)
            values["thinking"] = {**self.fields.object("thinking"), "budget_tokens": budget}
            if budget >= max_tokens:
                del values["thinking"]
        sent = _with_cache_markers(messages) if self.owned else messages
        opening = json.encode({**values, "messages": []}).removesuffix(b"]}")
        # Unlike encoding, a join of plain bytes lets other threads run.
        parts = [part for message in sent for part in (b",", message.view)]
        return b"".join([opening, *parts[1:], b"]}"])


def _with_cache_markers(messages: Sequence[Message]) -> list[Message]:
    """Mark the end, and where the last request ended: a wide round outruns the 20-block lookback."""
    sent, wanted = list(messages), 2
    for position in reversed(range(len(sent))):
        if sent[position].role == "user":
            sent[position] = marked(sent[position], CACHE_MARKER)
            if not (wanted := wanted - 1):
                break
    return sent


def _loaded_weight(tools: bytes) -> int:
    if b'"defer_loading"' not in tools or not isinstance(listed := json.decode(tools), list):
        return len(tools)
    return len(json.encode([t for t in listed if not (isinstance(t, dict) and t.get("defer_loading"))]))
