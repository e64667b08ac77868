"""Shorter forms of one block: clipped to its head and tail, or replaced by a stub."""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from spillway.context.excerpt import cause, outcome
from spillway.context.message import (
    Block,
    inner_blocks,
    is_call,
    is_failure,
    is_media,
    is_result,
    text_block,
    text_of,
    weigh,
)
from spillway.context.rounds import SERVER_CALLS

SHORTEST_CLIP = 160
STUB_WORTH_MAKING = 320
INPUT_KEPT = 240
OUTCOME_KEPT = 90
CLEARED = "result cleared to save context"


def marker(what: str, handle: str | None) -> str:
    return f'[{what}; recall handle "{handle}"]' if handle else f"[{what}]"


def fair_share(weights: Sequence[int], total: int) -> int:
    """The highest cap on each weight that keeps their sum within `total`, so that the largest give first."""
    left = len(weights)
    for weight in sorted(weights):
        if weight * left > total:
            return max(total, 0) // left
        total, left = total - weight, left - 1
    return max(weights, default=0)


def clip_text(text: str, limit: int, handle: str | None = None) -> str:
    limit = max(limit, SHORTEST_CLIP)
    if len(text) <= limit and len(json.encode(text)) <= limit:
        return text
    gap = f"\n{marker('middle clipped to save context', handle)}\n"
    keep = min(len(text), limit)
    size, clipped = limit + 1, text
    while size > limit and keep:
        keep = min(keep - 1, keep * (limit - len(gap) - 8) // size)
        head = keep * 2 // 3
        clipped = text[:head] + gap + text[len(text) - (keep - head) :]
        size = len(json.encode(clipped))
    return clipped


def clip(block: Block, limit: int, handle: str | None) -> Block:
    """The block at about `limit`, or as it is if it has no shorter valid form."""
    if weigh([block]) <= limit:
        return block
    if block.get("type") == "text":
        return {**block, "text": clip_text(text_of(block), limit - 32, handle)}
    if is_result(block):
        inner = inner_blocks(block)
        share = fair_share([weigh([part]) for part in inner], limit - 100)
        if share < SHORTEST_CLIP and len(inner) > 1:
            return _with_text(block, clip_text(text_of(block), limit - 100, handle))
        return {**block, "content": [clip(part, share, handle) for part in inner]} if inner else block
    if is_call(block):
        return {**block, "input": _clip_input(block.get("input"), limit - 100, handle)}
    if block.get("type") == "search_result" or (is_media(block) and block["source"].get("type") == "text"):
        return text_block(clip_text(text_of(block), limit - 32, handle))
    return without_media(block, handle)


def stub(block: Block, handle: str | None) -> Block:
    """Tool traffic and media at their shortest. Anyone's words stay as they are."""
    if is_media(block) or weigh([block]) < STUB_WORTH_MAKING:
        return without_media(block, handle)
    if is_result(block):
        output = text_of(block)
        if f"[{CLEARED}" in output[-SHORTEST_CLIP:] and len(output) < 2 * SHORTEST_CLIP:
            return block
        gist = cause(output, SHORTEST_CLIP) if is_failure(block) else outcome(output, OUTCOME_KEPT)
        cleared = _with_text(block, f"{gist} {marker(CLEARED, handle)}".lstrip())
        return cleared if weigh([cleared]) < weigh([block]) else block
    return clip(block, INPUT_KEPT * 3, handle) if is_call(block) else block


def without_media(block: Block, handle: str | None) -> Block:
    if is_media(block):
        return text_block(marker(f"{block['type']} removed", handle))
    if any(map(is_media, inner_blocks(block))):
        return {**block, "content": [without_media(part, handle) for part in inner_blocks(block)]}
    return block


def without_server_results(blocks: list[Block], handle: str | None) -> list[Block]:
    """A server tool's result is opaque, so it goes with its call. Tool searches load tools, and stay."""
    calls = {block.get("id") for block in blocks if block.get("type") in SERVER_CALLS}
    finished = calls & {b.get("tool_use_id") for b in blocks if b.get("type") != "tool_search_tool_result"}
    kept = []
    for block in blocks:
        if block.get("id") in finished:
            call = f"{block.get('name')} {text_of(block)[:INPUT_KEPT]}"
            kept.append(text_block(marker(f"{call}: {CLEARED}", handle)))
        elif block.get("tool_use_id") not in finished:
            kept.append(block)
    return kept


def withdrawn(block: Block, handle: str | None) -> Block:
    """Nothing of the block but what pairs a call with its result."""
    note = marker("left out, because the provider or the model would not accept it", handle)
    if is_result(block):
        return {**block, "content": note}
    if is_call(block) or block.get("type") in SERVER_CALLS:
        return {**block, "input": {}}
    return block if "tool_use_id" in block else text_block(note)


def _with_text(result: Block, text: str) -> Block:
    # A tool reference is what keeps a deferred tool loaded, and cannot share a result with text.
    references = [part for part in inner_blocks(result) if part.get("type") == "tool_reference"]
    return {**result, "content": references or text}


def _clip_input(arguments: Any, limit: int, handle: str | None) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    texts = {key: v if isinstance(v, str) else json.encode(v).decode() for key, v in arguments.items()}
    share = max(fair_share([len(json.encode(text)) for text in texts.values()], limit), SHORTEST_CLIP)
    if len(texts) * 16 > max(limit, INPUT_KEPT):
        return {"input": clip_text(json.encode(arguments).decode(), limit, handle)}
    clipped = {key: clip_text(text, share, handle) for key, text in texts.items()}
    return {key: value if clipped[key] is texts[key] else clipped[key] for key, value in arguments.items()}
