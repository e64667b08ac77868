"""Keys that recognise a history again, however its client formats it this time."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import json

from spillway.context.message import THINKING, Block, Message, as_blocks

_encode = json.Encoder(order="sorted").encode


def prefix_keys(scope: bytes, history: Sequence[Message], lengths: Iterable[int]) -> dict[int, bytes]:
    """The key of the first n messages, for each n in `lengths`."""
    keys, running, done = {}, hashlib.sha256(scope), 0
    for length in sorted(lengths):
        for message in history[done:length]:
            data = message.glance()
            running.update(_encode((str(data.get("role")), _essence(as_blocks(data.get("content"))))))
        keys[length], done = running.digest(), length
    return keys


def exact_key(scope: bytes, history: Sequence[Message], lengths: Sequence[int]) -> bytes:
    """Stands for all that `prefix_keys` would be given, byte for byte, at a fraction of its cost."""
    running = hashlib.sha256(scope + json.encode(lengths))
    for message in history[: max(lengths)]:
        running.update(message.view)
    return running.digest()


def _essence(blocks: list[Block]) -> list[Block]:
    """Without what clients vary between requests: markers, nulls, string shorthand and old thinking."""
    kept = []
    for block in blocks:
        kind = block.get("type")
        if kind in THINKING:
            continue
        plain: dict[str, Any] = {k: v for k, v in block.items() if v is not None and k != "cache_control"}
        if kind == "tool_result":
            plain["content"] = _essence(as_blocks(block.get("content")))
        kept.append(plain)
    return kept
