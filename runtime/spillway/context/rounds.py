"""The structure of a history: where it may be cut, and what would make the API refuse it."""

from collections.abc import Sequence
from typing import Any

from spillway.context.message import Message, is_call, is_result

SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


def provider_compaction(history: Sequence[Message]) -> int | None:
    """The last message that holds a compaction block. The provider reads nothing before it."""
    for index in reversed(range(len(history))):
        message = history[index]
        if b'"compaction"' in message.raw and any(b.get("type") == "compaction" for b in message.blocks):
            return index
    return None


def task_index(history: Sequence[Message]) -> int | None:
    """The first user message that may be edited."""
    start = provider_compaction(history) or 0
    return next((i for i in range(start, len(history)) if history[i].role == "user"), None)


def cut_points(history: Sequence[Message], start: int) -> list[int]:
    """The rounds that begin at or after `start`, with no server-side call open across their beginning."""
    answered_at: dict[Any, int] = {}
    for index in range(start, len(history)):
        for block in history[index].blocks:
            if not is_result(block) and "tool_use_id" in block:
                answered_at[block["tool_use_id"]] = index
    points, open_until = [], -1
    for index in range(start, len(history)):
        message = history[index]
        if message.role == "assistant" and history[index - 1].role != "assistant" and index > open_until:
            points.append(index)
        for block in message.blocks:
            if block.get("type") in SERVER_CALLS:
                open_until = max(open_until, answered_at.get(block.get("id"), len(history)))
    return points


def newest_user_messages(history: Sequence[Message]) -> range:
    """The last run of user messages, which the API reads as one."""
    end = next((i + 1 for i in reversed(range(len(history))) if history[i].role == "user"), 0)
    start = end
    while start and history[start - 1].role == "user":
        start -= 1
    return range(start, end)


def problems(messages: Sequence[Message]) -> set[str]:
    """The API's structural rules that these messages break. The wording does not depend on position."""
    found: set[str] = set()
    waiting: set[Any] = set()
    running: set[Any] = set()
    previous, after_words = "", False
    for message in messages:
        role, blocks = message.role, message.blocks
        if not previous and role != "user":
            found.add("the first message is not a user message")
        sets_a_field = role == "system" and bool(message.data.keys() - {"role", "content"})
        if not (blocks or sets_a_field) or any(
            b.get("type") == "text" and not str(b.get("text")).strip() for b in blocks
        ):
            found.add("a message or text block is empty")
        if previous == "system" and role == "user":
            found.add("a system message comes before a user message")
        if role != previous:
            after_words = False
            if role != "user":
                found.update(f"tool call {call} has no result" for call in waiting)
                waiting.clear()
        for block in blocks:
            if is_call(block):
                waiting.add(block.get("id"))
            elif is_result(block):
                call = block.get("tool_use_id")
                if call not in waiting and call not in running:
                    found.add(f"tool result {call} has no call")
                elif after_words and call in waiting:
                    found.add(f"tool result {call} comes after other content")
                waiting.discard(call)
                (running.add if block.get("status") == "running" else running.discard)(call)
            else:
                after_words = True
        previous = role
    return found | {f"tool call {call} has no result" for call in waiting}
