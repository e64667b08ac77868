"""Reads one content block: its size, its identity, and whatever is wrong with it in isolation."""

import base64
import hashlib
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from . import tokens
from .errors import Json, Rejection

THINKING = ("thinking", "redacted_thinking")
TTL_SECONDS = {"5m": 300, "1h": 3600}
# New block types keep arriving, so any well-formed name passes.
BLOCK_TYPE = re.compile(r"[a-z][a-z0-9_]*")
TOOL_ID = re.compile(r"[a-zA-Z0-9_-]+")
REQUIRED_FIELDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "thinking": {"thinking": str, "signature": str},
    "redacted_thinking": {"data": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "server_tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
    "image": {"source": dict},
    "document": {"source": dict},
}
TYPE_NAMES = {str: "string", dict: "dictionary", list: "list", int: "integer"}
ONLY_IN_ROLE = {
    "tool_use": "assistant",
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_result": "user",
    "image": "user",
    "document": "user",
}


@dataclass(frozen=True, slots=True)
class Block:
    type: str
    digest: bytes
    """Covers the role and the meaning, but not formatting, null fields or cache markers."""
    tokens: int
    markers: tuple[int, ...] = ()
    """The lifetime in seconds of each cache marker on or inside the block."""
    call_id: str = ""
    running: bool = False
    signature: str = ""


def digest(value: object) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=12).digest()


def as_blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def require(holder: Json, field: str, expected: type, path: str = "") -> Any:
    value = holder.get(field)
    if value is None:
        raise Rejection(f"{path}{field}: Field required")
    if type(value) is not expected:
        raise Rejection(f"{path}{field}: Input should be a valid {TYPE_NAMES[expected]}")
    return value


def markers_on(holder: Json, path: str = "") -> tuple[int, ...]:
    marker = holder.get("cache_control")
    if marker is None:
        return ()
    if not isinstance(marker, dict) or marker.get("type") != "ephemeral":
        raise Rejection(f"{path}cache_control.type: Input should be 'ephemeral'")
    ttl = str(marker.get("ttl") or "5m")
    if ttl not in TTL_SECONDS:
        raise Rejection(f"{path}cache_control.ephemeral.ttl: Input should be '5m' or '1h'")
    return (TTL_SECONDS[ttl],)


def meaning(block: Json) -> Json:
    return {key: value for key, value in block.items() if value is not None and key != "cache_control"}


def read_blocks(content: Any, role: str) -> tuple[Block, ...]:
    """Rejections carry a path relative to `content`."""
    blocks = as_blocks(content)
    if not isinstance(blocks, list):
        raise Rejection(": Input should be a valid list")
    read = []
    for index, block in enumerate(blocks):
        try:
            read.append(read_block(block, role))
        except Rejection as rejection:
            raise rejection.within(f".{index}") from None
    return tuple(read)


def read_block(block: Any, role: str) -> Block:
    if not isinstance(block, dict):
        raise Rejection(": Input should be a valid dictionary")
    kind: str = require(block, "type", str, ".")
    if not BLOCK_TYPE.fullmatch(kind):
        raise Rejection(f": Input tag {kind!r} found using 'type' does not match any of the expected tags")
    for field, expected in REQUIRED_FIELDS.get(kind, {}).items():
        require(block, field, expected, f".{kind}.")
    if ONLY_IN_ROLE.get(kind, role) != role:
        raise Rejection(f": `{kind}` blocks can only be in `{ONLY_IN_ROLE[kind]}` messages")
    markers = markers_on(block, f".{kind}.")
    if kind in THINKING:
        if markers:
            raise Rejection(f".{kind}.cache_control: Extra inputs are not permitted")
        text = block.get("thinking") or ""
        signature = block["signature" if kind == "thinking" else "data"]
        return Block(kind, digest(text), tokens.count_text(text), signature=signature)
    if kind == "tool_result":
        return read_result(block, markers)
    if kind == "text" and not block["text"].strip():
        demand = "contain non-whitespace text" if block["text"] else "be non-empty"
        raise Rejection(f": text content blocks must {demand}")
    if kind == "tool_use" and not TOOL_ID.fullmatch(block["id"]):
        raise Rejection(f".tool_use.id: String should match pattern '^{TOOL_ID.pattern}$'")
    call_id = str(block.get("tool_use_id") or block.get("id") or "")
    return Block(kind, digest([role, meaning(block)]), size_of(block), markers, call_id)


def read_result(block: Json, markers: tuple[int, ...]) -> Block:
    try:
        parts = read_blocks(block.get("content") or [], "user")
    except Rejection as rejection:
        raise rejection.within(".tool_result.content") from None
    if block.get("is_error") and not parts:
        raise Rejection(".tool_result: content cannot be empty if `is_error` is true")
    if block.get("status") is not None and block.get("is_error") is not None:
        raise Rejection(".tool_result: `status` and `is_error` cannot be sent together")
    return Block(
        "tool_result",
        digest(meaning(block) | {"content": [part.digest for part in parts]}),
        tokens.TOOL_BLOCK_TOKENS + sum(part.tokens for part in parts),
        (*(ttl for part in parts for ttl in part.markers), *markers),
        block["tool_use_id"],
        running=block.get("status") == "running",
    )


def size_of(block: Json) -> int:
    match block["type"]:
        case "text":
            return tokens.count_text(block["text"])
        case "tool_use" | "server_tool_use":
            return tokens.TOOL_BLOCK_TOKENS + tokens.count_json(block["input"])
        case "image":
            return tokens.count_image(image_bytes(block["source"]))
        case "document" if block["source"].get("type") not in ("text", "content"):
            return tokens.FILE_TOKENS
    return tokens.count_json(meaning(block))


def image_bytes(source: Json) -> bytes:
    if source.get("type") != "base64":
        return b""
    path = ".image.source.base64."
    try:
        data = base64.b64decode(require(source, "data", str, path), validate=True)
    except ValueError:
        raise Rejection(f"{path}data: invalid base64 data", "media") from None
    if data.startswith(b"BAD"):
        raise Rejection(f"{path}data: Could not process image", "media")
    return data
