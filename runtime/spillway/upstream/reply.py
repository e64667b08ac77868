"""A model's reply, from one JSON body or gathered from its events."""

from typing import Any

from msgspec import DecodeError, json

from spillway.upstream.decoding import decode
from spillway.upstream.sse import DELTAS, Delta, Event, Piece
from spillway.upstream.transport import TransportError

_message = json.Decoder(dict[str, Any])


class Reply:
    def __init__(self, *, keep_content: bool = True) -> None:
        self.message: dict[str, Any] = {}
        self.usage: dict[str, Any] = {}
        self.first_usage: dict[str, Any] = {}
        """As of `message_start`, before any server-side tool added to it."""
        self.has_content = False
        self.usage_is_final = False
        self.finished = False
        self.error: bytes | None = None
        self._keep_content = keep_content
        self._blocks: dict[int, dict[str, Any]] = {}
        self._deltas: list[Delta] = []

    @property
    def stop_reason(self) -> str | None:
        reason = self.message.get("stop_reason")
        return reason if isinstance(reason, str) else None

    @property
    def model(self) -> str | None:
        """The one that answered. After a fallback, `message_start` names the one that did not."""
        model = self.message.get("model")
        for block in self._blocks.values():
            if block.get("type") == "fallback":
                model = _object(block, "to").get("model")
        return model if isinstance(model, str) else None

    @property
    def ran_server_tools(self) -> bool:
        return any("tool_use_id" in block for block in self._blocks.values())

    def read_json(self, body: bytes) -> None:
        try:
            message = decode(_message.decode, body)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise TransportError("The upstream answered 200 with a body that is not a message") from error
        if not isinstance(message.get("content"), list):
            self.error = body
            return
        self.message, self.usage = message, _object(message, "usage")
        self._blocks = {n: block for n, block in enumerate(message["content"]) if isinstance(block, dict)}
        self.has_content = self.usage_is_final = self.finished = True

    def add(self, event: Event) -> None:
        """Raises `TransportError` on an event that cannot follow the ones before it."""
        name, data = event.name, event.data
        if name == DELTAS:
            if event.deltas and event.deltas[-1].index not in self._blocks:
                raise TransportError("The upstream sent a delta for a block that it had not started")
            self.has_content = True
            if self._keep_content:
                self._deltas += event.deltas
        elif name == "error":
            self.error = data["body"]
        elif name == "message_start" and not self.message:
            self.message = {"type": "message", **_object(data, "message")}
            self.first_usage = _object(self.message, "usage")
            self.usage = dict(self.first_usage)
        elif not name.startswith(("message_", "content_block_")):
            return
        elif name == "message_start" or not self.message:
            raise TransportError(f"The upstream sent {name} out of order")
        elif name in ("content_block_start", "content_block_stop"):
            if type(data.get("index")) is not int:
                raise TransportError(f"The upstream sent {name} without an index")
            self._blocks.setdefault(data["index"], _object(data, "content_block"))
            self.has_content |= name == "content_block_stop"
        elif name == "message_delta":
            self.message.update(_object(data, "delta"))
            # Cumulative: adding it to the first figures would count the input twice.
            final = {key: value for key, value in _object(data, "usage").items() if value is not None}
            self.usage.update(final)
            self.usage_is_final = "output_tokens" in final
        elif name == "message_stop":
            if self.stop_reason is None:
                raise TransportError("The upstream's stream stopped without a stop reason")
            self.finished = True

    def content(self) -> list[dict[str, Any]]:
        """The blocks. A tool call whose input is not whole has None for it."""
        pieces: dict[int, list[Piece]] = {index: [] for index in self._blocks}
        for delta in self._deltas:
            pieces.get(delta.index, []).append(delta.delta)
        return [_assemble(block, pieces[index]) for index, block in self._blocks.items()]


def _assemble(start: dict[str, Any], pieces: list[Piece]) -> dict[str, Any]:
    block = dict(start)
    if text := "".join([piece.text for piece in pieces if type(piece.text) is str]):
        block["text"] = (block.get("text") or "") + text
    others = [piece for piece in pieces if piece.text is None]
    if thinking := "".join([piece.thinking for piece in others if type(piece.thinking) is str]):
        block["thinking"] = (block.get("thinking") or "") + thinking
    for piece in others:
        if type(piece.signature) is str:
            block["signature"] = piece.signature
        if piece.content is not None:
            block["content"] = piece.content
        if piece.encrypted_content is not None:
            block["encrypted_content"] = piece.encrypted_content
    if citations := [piece.citation for piece in others if piece.citation]:
        block["citations"] = [*(block.get("citations") or ()), *citations]
    if arguments := "".join([piece.partial_json for piece in others if type(piece.partial_json) is str]):
        try:
            block["input"] = decode(json.decode, arguments.encode())
        except (DecodeError, RecursionError):
            block["input"] = None
    elif block.get("type") == "tool_use":
        block.setdefault("input", {})
    return block


def _object(data: dict[str, Any], key: str) -> dict[str, Any]:
    value = data.get(key)
    return value if isinstance(value, dict) else {}
