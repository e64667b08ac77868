"""Bedrock's binary event stream, as the server-sent events that it wraps."""

from botocore.eventstream import EventStreamBuffer  # type: ignore[import-untyped]
from msgspec import DecodeError, Struct, field, json

from spillway.upstream.sse import frame


class _Chunk(Struct, gc=False):
    event: bytes = field(name="bytes")


class _Typed(Struct, gc=False):
    type: str = "unknown"


_chunk, _typed = json.Decoder(_Chunk), json.Decoder(_Typed)


class Translator:
    def __init__(self) -> None:
        self._buffer = EventStreamBuffer()

    def feed(self, data: bytes) -> bytes:
        """The events that this data completes. Raises if a frame or its checksum is wrong."""
        self._buffer.add_data(data)
        return b"".join([_event(message.headers, message.payload) for message in self._buffer])


def _event(headers: dict[str, str], payload: bytes) -> bytes:
    if headers.get(":message-type") != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        message = headers.get(":error-message") or _message(payload)
        return frame({"type": "error", "error": {"type": kind, "message": message}})
    if headers.get(":event-type") != "chunk":
        return b""
    event = _chunk.decode(payload).event
    return b"event: %b\ndata: %b\n\n" % (_typed.decode(event).type.encode(), event.replace(b"\n", b" "))


def _message(payload: bytes) -> str:
    try:
        fields = json.decode(payload, type=dict)
    except DecodeError:
        fields = {}
    return str(fields.get("message") or fields.get("Message") or payload.decode(errors="replace"))
