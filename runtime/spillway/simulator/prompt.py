"""A request as the model sees it: tools, system and messages in one sequence of blocks."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import msgspec

from . import tokens
from .blocks import THINKING, Block, digest, markers_on, meaning, read_blocks, require
from .errors import Json, Rejection

MAX_REMEMBERED_PARTS = 50_000
# Stands for a system message with no content. No real block can have this type.
EFFORT = "(effort)"


@dataclass(frozen=True, slots=True)
class Part:
    """A message, the system prompt or the tool list."""

    role: str
    blocks: tuple[Block, ...]

    @property
    def only_sets_effort(self) -> bool:
        return self.blocks[0].type == EFFORT


@dataclass(frozen=True)
class Prompt:
    preamble: tuple[Block, ...]
    messages: list[Part]

    @cached_property
    def blocks(self) -> list[Block]:
        return [*self.preamble, *(block for message in self.messages for block in message.blocks)]

    @cached_property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @cached_property
    def sizes(self) -> list[int]:
        """Tokens up to and including each block."""
        return list(accumulate(block.tokens for block in self.blocks))

    @cached_property
    def content(self) -> bytes:
        """The digests of everything but thinking. One prompt extends another if this does."""
        return b"".join([block.digest for block in self.blocks if block.type not in THINKING])

    def path_of(self, position: int) -> str:
        index = position - len(self.preamble)
        if index < 0:
            tools = sum(block.type == "tool" for block in self.preamble)
            return f"tools.{position}" if position < tools else f"system.{position - tools}"
        for number, message in enumerate(self.messages):
            if index < len(message.blocks):
                return f"messages.{number}.content.{index}"
            index -= len(message.blocks)
        raise IndexError(position)


def read_prompt(body: Json) -> Prompt:
    preamble: tuple[Block, ...] = ()
    for field, read in (("tools", read_tools), ("system", read_system)):
        if body.get(field):
            preamble += remembered(read, body[field], field).blocks
    messages = require(body, "messages", list)
    return Prompt(
        preamble, [remembered(read_message, item, f"messages.{i}") for i, item in enumerate(messages)]
    )


_parts: dict[tuple[object, bytes], Part] = {}


def remembered(read: Callable[[Any], Part], value: object, path: str) -> Part:
    """Clients resend their whole history, so nearly every part has been read before."""
    key = read, hashlib.sha1(msgspec.json.encode(value), usedforsecurity=False).digest()
    if part := _parts.get(key):
        return part
    if len(_parts) >= MAX_REMEMBERED_PARTS:
        _parts.clear()
    try:
        part = _parts[key] = read(value)
    except Rejection as rejection:
        raise rejection.within(path) from None
    return part


def read_message(message: Any) -> Part:
    if not isinstance(message, dict):
        raise Rejection(": Input should be a valid dictionary")
    role = message.get("role")
    if role not in ("user", "assistant", "system"):
        raise Rejection(".role: Input should be 'user', 'assistant' or 'system'")
    if role == "system" and message.get("content") in ([], "") and message.get("output_config"):
        return Part(role, (Block(EFFORT, digest(message["output_config"]), 0),))
    if not message.get("content"):
        raise Rejection(
            ": all messages must have non-empty content except for the optional final assistant message"
        )
    try:
        first, *rest = read_blocks(message["content"], role)
    except Rejection as rejection:
        raise rejection.within(".content") from None
    return Part(role, (replace(first, tokens=first.tokens + tokens.MESSAGE_TOKENS), *rest))


def read_system(system: Any) -> Part:
    return Part("preamble", read_blocks(system, "preamble"))


def read_tools(tools: Any) -> Part:
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise Rejection(": Input should be a valid list of dictionaries")
    names = [str(tool["name"]) for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        raise Rejection(": Tool names must be unique.")
    blocks = (
        Block("tool", digest(meaning(tool)), tokens.count_json(meaning(tool)), markers_on(tool, f".{index}."))
        for index, tool in enumerate(tools)
    )
    return Part("preamble", tuple(blocks))
