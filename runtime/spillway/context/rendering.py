"""A span of history as plain text, for the summariser."""

from collections.abc import Sequence

from spillway.context.message import Block, Message, is_call, is_failure, is_result, text_of
from spillway.context.shorten import clip_text, fair_share

# A summary is about what was asked, done and decided, so tool traffic gets less room than words.
TOOL_TEXT, WORDS = 2_000, 40_000
SHORTEST = 400


def render(messages: Sequence[Message], room: int) -> list[str]:
    """One entry for each block, within `room` in all: the longest are clipped, then the oldest left out."""
    entries = [entry for message in messages for block in message.blocks if (entry := _entry(message, block))]
    share = max(fair_share([len(entry.encode()) for entry in entries], room), SHORTEST)
    kept: list[str] = []
    for entry in reversed(entries):
        clipped = clip_text(entry, share + share // 8)
        room -= min(len(clipped.encode()), share)
        if room < 0 and kept:
            break
        kept.append(clipped)
    return kept[::-1]


def take_piece(entries: Sequence[str], room: int) -> tuple[str, int]:
    """As many entries from the front as fit `room`, and their count. The first is clipped if it must be."""
    taken = [clip_text(entries[0], room)]
    room -= len(taken[0].encode())
    for entry in entries[1:]:
        room -= len(entry.encode()) + 2
        if room < 0:
            break
        taken.append(entry)
    return "\n\n".join(taken), len(taken)


def _entry(message: Message, block: Block) -> str:
    text = text_of(block).strip()
    if is_call(block):
        return f"[call to {block.get('name')}] {clip_text(text, TOOL_TEXT)}"
    if is_result(block) or "tool_use_id" in block:
        return f"[{'failed' if is_failure(block) else 'result'}] {clip_text(text, TOOL_TEXT)}"
    return f"[{message.role}] {clip_text(text, WORDS)}" if text else ""
