"""Server-sent events of the Messages API. Each keeps its bytes, so that it can be relayed as it came."""

import re
from typing import Any

from msgspec import DecodeError, Struct, json

from spillway.upstream.decoding import decode
from spillway.upstream.transport import TransportError

DELTAS = "content_block_delta"
LARGEST_EVENT = 64 * 2**20

_DELTA_START = b"event: content_block_delta\ndata: "
_DELTA_RUN = re.compile(rb"(?:event: content_block_delta\ndata: .*+\n\n)++")
_PLAIN_EVENT = re.compile(rb"event: (\w++)\ndata: ([^\n]*+)\n\n")
_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")


class Piece(Struct, gc=False):
    """Untyped, since a kind of delta that is not known yet may use these names for anything."""

    text: Any = None
    partial_json: Any = None
    thinking: Any = None
    signature: Any = None
    citation: Any = None
    content: Any = None
    encrypted_content: Any = None


class Delta(Struct, gc=False):
    index: int
    delta: Piece


class Event(Struct, gc=False):
    """One event or, named `DELTAS`, a run of deltas: they are nearly all of a stream, so they go in bulk."""

    name: str
    raw: bytes
    data: dict[str, Any]
    deltas: list[Delta] | tuple[()] = ()


_deltas = json.Decoder(Delta)
_object = json.Decoder(dict[str, Any])


def frame(data: dict[str, Any], name: Any = None) -> bytes:
    return b"event: %b\ndata: %b\n\n" % ((name or data["type"]).encode(), json.encode(data))


class EventParser:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes. Raises `TransportError` on one that is malformed."""
        if self._pending:
            searched = max(len(self._pending) - 3, 0)
            self._pending += chunk
            if not _BLANK_LINE.search(self._pending, searched):
                if len(self._pending) > LARGEST_EVENT:
                    raise TransportError(f"The upstream sent an event larger than {LARGEST_EVENT} bytes")
                return []
            chunk = bytes(self._pending)
            self._pending.clear()
        try:
            return self._parse(chunk)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise TransportError("The upstream sent a malformed event") from error

    def _parse(self, chunk: bytes) -> list[Event]:
        events, position = [], 0
        while position < len(chunk):
            if match := _DELTA_RUN.match(chunk, position):
                raw = match[0]
                events.append(
                    Event(DELTAS, raw, {}, decode(_deltas.decode_lines, raw.replace(_DELTA_START, b"")))
                )
            elif match := _PLAIN_EVENT.match(chunk, position):
                events.append(_event(match[1].decode(), match[2], match[0]))
            elif match := _BLANK_LINE.search(chunk, position):
                events.append(_irregular_event(chunk[position : match.end()]))
            else:
                self._pending += chunk[position:]
                break
            position = match.end()
        return events


def _irregular_event(raw: bytes) -> Event:
    """Any other form that the standard allows: comments, CRLF, several data lines, no name."""
    name, data = "", []
    for line in raw.removeprefix(b"\xef\xbb\xbf").splitlines():
        field, _, value = line.partition(b":")
        if field == b"event":
            name = value.strip().decode()
        elif field == b"data":
            data.append(value.removeprefix(b" "))
    return _event(name, b"\n".join(data), raw)


def _event(name: str, payload: bytes, raw: bytes) -> Event:
    if name == "error":
        return Event(name, raw, {"body": payload})
    if not name and payload.startswith(b"{"):
        data = decode(_object.decode, payload)
        return _event(str(data.get("type") or ("error" if "error" in data else "unknown")), payload, raw)
    if name == DELTAS:
        return Event(name, raw, {}, [decode(_deltas.decode, payload)])
    return Event(
        name, raw, decode(_object.decode, payload) if name.startswith(("message_", "content_block_")) else {}
    )
