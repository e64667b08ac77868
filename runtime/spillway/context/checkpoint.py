"""A checkpoint says how the first messages of a history read in the prompt. The history never changes."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from spillway.context.gauge import Gauge
from spillway.context.message import Block, Message, is_thinking, unmarked, walk

_has_marker = re.compile(rb'"cache_control"').search


class Checkpoint(Struct, frozen=True, kw_only=True):
    """Stored as JSON: a field may be added with a default, but none may be renamed or change meaning."""

    covers: int
    generation: int
    task: int
    cut: int
    """The messages after `task` and before `cut` are folded away."""
    record: list[Block] = field(default_factory=list)
    """What stands for them, after the task's own content: digests, the summary and users' words."""
    names: list[Block] = field(default_factory=list)
    """The index of names that the prompt no longer shows."""
    carried: list[dict[str, Any]] = field(default_factory=list)
    """Folded messages that must remain messages: system messages, running calls and kept results."""
    edits: dict[int, list[Block]] = field(default_factory=dict)
    """New content by position in the history. An empty list drops the message."""
    summary: str = ""
    summarised: int = 0
    """The summary covers the messages before this one."""
    condensed: int = 0
    """Before this message, the assistant's answers may be left out of the record."""
    id: str = ""
    model: str = ""
    gauge: Gauge = Gauge()
    """What was known of `model` at the time, for a process that has not seen the conversation."""


def apply(checkpoint: Checkpoint | None, history: Sequence[Message]) -> list[Message]:
    """The prompt's messages. Those that the checkpoint leaves alone keep their bytes."""
    if checkpoint is None:
        return list(history)
    prompt: list[Message] = []
    origins: list[int] = []
    displaced: list[tuple[int, Any]] = []
    for index in range(checkpoint.covers):
        message, blocks = history[index], checkpoint.edits.get(index)
        if index == checkpoint.task and (checkpoint.record or checkpoint.names):
            own = [unmarked(block) for block in message.blocks] if blocks is None else blocks
            blocks = own + checkpoint.record + checkpoint.names
        elif checkpoint.task < index < checkpoint.cut:
            blocks = []
        if blocks is not None and (marker := _first_marker(message)):
            displaced.append((index, marker))
        if blocks is None or blocks:
            prompt.append(message if blocks is None else message.with_blocks(blocks))
            origins.append(index)
        if index == checkpoint.task:
            prompt += map(Message.of, checkpoint.carried)
            origins += [index + 1] * len(checkpoint.carried)
    # Markers keep their order and never multiply, so the API's rules on both still hold.
    for index, marker in displaced:
        position = bisect_right(origins, index) - 1
        if not _first_marker(prompt[position]):
            prompt[position] = marked(prompt[position], marker)
    return [*prompt, *history[checkpoint.covers :]]


def marked(message: Message, marker: Any) -> Message:
    """The message with a cache marker on the last block that can carry one."""
    blocks = message.blocks
    for position in reversed(range(len(blocks))):
        if not is_thinking(blocks[position]):
            blocks[position] = {**blocks[position], "cache_control": marker}
            return message.with_blocks(blocks)
    return message


def _first_marker(message: Message) -> Any:
    if not _has_marker(message.view):
        return None
    return next(filter(None, (block.get("cache_control") for block in walk(message.blocks))), None)
