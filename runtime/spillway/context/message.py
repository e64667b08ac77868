"""Messages, kept as the bytes they arrived in, and their weight.

Weight is the unit of size here: bytes of JSON, with media counted as the text that would cost as much.
A `Gauge` turns it into tokens.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, Raw, Struct, json

from spillway.context.turns import give_way

Block = dict[str, Any]

BYTES_PER_TOKEN = 4
THINKING = ("thinking", "redacted_thinking")
MEDIA = ("image", "document")
IMAGE_WEIGHT = 1600 * BYTES_PER_TOKEN
# A PDF's size says little of its cost. Too low a guess costs one rejection, too high a one costs history.
PDF_BYTES_PER_WEIGHT = 8
PDF_WEIGHT = 10_000 * BYTES_PER_TOKEN

# Patterns search a view without copying it.
_has_escapes = re.compile(rb"\\u").search
_has_source = re.compile(rb'"source"').search


class Sketch(Struct, gc=False):
    """A block, read without building its content."""

    type: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    content: Raw = Raw()


class _Sketches(Struct, gc=False):
    content: list[Sketch] | str = ""


_sketch = json.Decoder(_Sketches).decode
_fields = json.Decoder(dict[str, Raw]).decode
_is_list = re.compile(rb"\[").match


class Message:
    """One message, parsed only when something looks inside. Neither it nor its blocks may be changed."""

    __slots__ = ("_data", "names", "sketches", "view", "weight")

    def __init__(self, raw: bytes | Raw, data: dict[str, Any] | None = None) -> None:
        self.view = raw
        """Its bytes, which may still lie inside their request's body."""
        self._data = data
        self.names: list[str] | None = None
        """Kept for the index of names, which reads a message in many reductions."""
        self.weight = len(raw)
        give_way(self.weight)
        if _has_escapes(raw):
            # Some clients escape every non-Latin character, at three times its size.
            self.weight -= 4 * self.raw.count(b"\\u")
        try:
            content = _sketch(raw).content
        except (DecodeError, UnicodeDecodeError):
            content = ""
        give_way(self.weight)
        self.sketches = () if isinstance(content, str) else content
        for block in self.sketches:
            if block.type in MEDIA or (
                block.tool_use_id and _is_list(block.content) and _has_source(block.content)
            ):
                self.weight += media_correction(self.blocks)
                break

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Message":
        return cls(json.encode(data), data)

    @property
    def raw(self) -> bytes:
        raw = self.view = bytes(self.view)
        return raw

    @property
    def data(self) -> dict[str, Any]:
        if self._data is None:
            self._data = self.glance()
        return self._data

    def glance(self) -> dict[str, Any]:
        """The data, without keeping a second copy of the message for as long as its request lasts."""
        if self._data is not None:
            return self._data
        give_way(len(self.view))
        data: dict[str, Any] = json.decode(self.view, type=dict)
        give_way(len(self.view))
        return data

    @property
    def role(self) -> str:
        return str(self.data.get("role"))

    @property
    def blocks(self) -> list[Block]:
        return as_blocks(self.data.get("content"))

    def with_blocks(self, blocks: list[Block]) -> "Message":
        # The old content may be huge, and building it only to drop it would stall the process.
        kept = self._data or {k: json.decode(v) for k, v in _fields(self.view).items() if k != "content"}
        return Message.of({**kept, "content": blocks})


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def as_blocks(content: Any) -> list[Block]:
    if isinstance(content, str):
        return [text_block(content)] if content else []
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def inner_blocks(block: Block) -> list[Block]:
    return as_blocks(block.get("content")) if is_result(block) else []


def walk(blocks: list[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from inner_blocks(block)


def is_call(block: Block) -> bool:
    return block.get("type") == "tool_use"


def is_result(block: Block) -> bool:
    return block.get("type") == "tool_result"


def is_failure(result: Block) -> bool:
    return bool(result.get("is_error")) or result.get("status") == "failed"


def is_media(block: Block) -> bool:
    return block.get("type") in MEDIA


def is_thinking(block: Block) -> bool:
    return block.get("type") in THINKING


def words_of(blocks: list[Block]) -> list[Block]:
    """What the user put in a user message, as opposed to what tools did."""
    return [block for block in blocks if not is_result(block)]


def unmarked(block: Block) -> Block:
    """The block without cache markers."""
    block = {key: value for key, value in block.items() if key != "cache_control"}
    if is_result(block) and isinstance(block.get("content"), list):
        block["content"] = [unmarked(inner) for inner in inner_blocks(block)]
    return block


def text_of(block: Block) -> str:
    """The block as a person would read it."""
    kind = block.get("type")
    if kind == "text":
        return str(block.get("text", ""))
    if kind in THINKING:
        return ""
    if is_result(block) or kind == "search_result":
        return "\n".join(map(text_of, as_blocks(block.get("content"))))
    if kind in MEDIA:
        source = block.get("source") or {}
        return str(source.get("data")) if source.get("type") == "text" else f"[{kind}]"
    return json.encode(block.get("input", block.get("content", block))).decode()


def weigh(blocks: list[Block]) -> int:
    size = len(json.encode(blocks))
    give_way(size)
    return size + media_correction(blocks)


def media_correction(blocks: list[Block]) -> int:
    """What to add to the bytes of these blocks to get their weight."""
    correction = 0
    for block in filter(is_media, walk(blocks)):
        source = block.get("source")
        if not isinstance(source, dict) or source.get("type") in ("text", "content"):
            continue
        size = len(str(source.get("data", "")))
        if not size:
            correction += IMAGE_WEIGHT
        elif block["type"] == "image":
            correction += min(size, IMAGE_WEIGHT) - size
        else:
            correction += min(size // PDF_BYTES_PER_WEIGHT, PDF_WEIGHT) - size
    return correction
