"""The stages that edit messages in place. Each stops as soon as the draft is down to its target."""

from bisect import bisect_left

from msgspec import json

from spillway.context.draft import Draft
from spillway.context.goal import Goal, fixed_weight
from spillway.context.message import (
    Block,
    is_call,
    is_media,
    is_result,
    is_thinking,
    text_block,
    text_of,
    walk,
    weigh,
    words_of,
)
from spillway.context.shorten import clip, fair_share, marker, stub, without_media, without_server_results
from spillway.context.standing import latest_plan

OVERSIZED_SHARE = 0.125
CLIPPED_SHARE = 0.05
FILLS_THE_ROOM = 0.9


def budget(draft: Draft, goal: Goal) -> None:
    """Clip what cannot fit even alone, then oversized blocks of older rounds, largest first."""
    _fit_task(draft, goal)
    _fit_last_round(draft, goal)
    oversized = [
        (weigh([block]), index)
        for index in range(draft.cut, draft.last_round)
        if draft.weights[index] > goal.window * OVERSIZED_SHARE
        for block in draft.blocks(index)
        if _is_clippable(draft, index, block, goal)
    ]
    for weight, index in sorted(oversized, reverse=True):
        if draft.weight <= goal.target or weight <= goal.window * OVERSIZED_SHARE:
            return
        limit = int(goal.window * CLIPPED_SHARE)
        clipped = [
            clip(block, limit, draft.handle(index, position))
            if _is_clippable(draft, index, block, goal) and weigh([block]) >= weight
            else block
            for position, block in enumerate(draft.blocks(index))
        ]
        draft.rewrite(index, clipped)


def clip_arrival(draft: Draft, limit: int) -> None:
    """Clip the newest results before the model has seen them, which costs neither cache nor thinking."""
    index = draft.newest
    blocks = enumerate(draft.blocks(index))
    draft.rewrite(index, [clip(b, limit, draft.handle(index, n)) if is_result(b) else b for n, b in blocks])


def snip(draft: Draft, goal: Goal) -> None:
    """Drop the oldest rounds that a later round repeats exactly."""
    starts = {*draft.rounds, len(draft.history)}
    rounds = [(i, _fingerprint(draft, i)) for i in draft.rounds if i + 2 in starts]
    latest = {fingerprint: index for index, fingerprint in rounds}
    for index, fingerprint in rounds:
        if draft.weight <= goal.target or index >= goal.recent:
            return
        kept = any(block.get("id") in goal.kept for block in draft.blocks(index))
        if fingerprint and latest[fingerprint] > index and not kept:
            draft.rewrite(index, [])
            draft.rewrite(index + 1, [])
            del draft.rounds[bisect_left(draft.rounds, index)]


def microcompact(draft: Draft, goal: Goal) -> None:
    """Stub old tool results, large tool inputs and old media, oldest first. The latest plan stays."""
    question, plan = latest_words(draft), latest_plan(draft)
    plan_call = plan[1].get("id") if plan else ""
    for index in range(draft.cut, goal.recent):
        if draft.weight <= goal.target:
            return
        blocks = without_server_results(draft.blocks(index), draft.handle(index, 0))
        stubs = [
            block
            if block.get("tool_use_id") in goal.kept
            or block.get("id") == plan_call
            or (index == question and not is_result(block))
            else stub(block, draft.handle(index, position))
            for position, block in enumerate(blocks)
        ]
        draft.rewrite(index, stubs)


def drop_media(draft: Draft, indices: list[int]) -> None:
    for index in indices:
        blocks = [
            block if draft.is_protected(index, block) else without_media(block, draft.handle(index, position))
            for position, block in enumerate(draft.blocks(index))
        ]
        draft.rewrite(index, blocks)


def holding_media(draft: Draft) -> list[int]:
    folded = range(draft.task + 1, draft.cut)
    shown = {i: draft.blocks(i) for i in (draft.task, *draft.tail())}
    shown |= {i: draft.blocks(i) if draft.carried else words_of(draft.blocks(i)) for i in folded}
    return [index for index, blocks in shown.items() if any(map(is_media, walk(blocks)))]


def latest_words(draft: Draft) -> int:
    """The last message in which the user said something."""
    for index in reversed(range(draft.task, len(draft.history))):
        if draft.history[index].role == "user" and words_of(draft.blocks(index)):
            return index
    return draft.task


def fit(draft: Draft, indices: range, room: int) -> None:
    """Clip the largest blocks of these messages until they fit `room` together."""
    for index in indices:
        if draft.weights.get(index, 0) > room and index < len(draft.history) - 1:
            draft.rewrite(index, without_server_results(draft.blocks(index), draft.handle(index, 0)))
    free = [
        b for i in indices for b in draft.blocks(i) if not draft.is_protected(i, b) and not is_thinking(b)
    ]
    share = fair_share([weigh([block]) for block in free], room)
    for index in indices:
        clipped = [
            block if draft.is_protected(index, block) else clip(block, share, draft.handle(index, position))
            for position, block in enumerate(draft.blocks(index))
        ]
        draft.rewrite(index, clipped)


def _fit_task(draft: Draft, goal: Goal) -> None:
    # Once the work has begun, the task must also leave room for a round.
    most = goal.ceiling * 0.95 if draft.rounds else goal.window
    if goal.base > most and (room := goal.ceiling - fixed_weight(draft)) > 0:
        fit(draft, range(draft.task, draft.task + 1), room // 2)


def _fit_last_round(draft: Draft, goal: Goal) -> None:
    last = range(draft.last_round, len(draft.history))
    blocks = [b for i in last for b in draft.blocks(i) if not draft.is_protected(i, b)]
    room = goal.ceiling - min(goal.base, fixed_weight(draft) + draft.weights[draft.task])
    if blocks and weigh(blocks) > FILLS_THE_ROOM * room:
        if weigh([block for block in blocks if is_thinking(block)]) > room / 4:
            draft.invalidate_from(draft.last_round)
        fit(draft, last, int(0.45 * room))
        if draft.weight_from(last.start) > FILLS_THE_ROOM * room and len(last) > 1:
            _drop_calls(draft, last, int(0.45 * room))


def _drop_calls(draft: Draft, last: range, room: int) -> None:
    """Where a round has too many calls to fit even when clipped, keep the first of them."""
    calls = {block.get("id"): block for block in draft.blocks(last.start) if is_call(block)}
    results = [b for i in last for b in draft.blocks(i) if is_result(b) and b.get("tool_use_id") in calls]
    dropped = set()
    for number, result in enumerate(results):
        room -= weigh([calls[result["tool_use_id"]], result])
        if room < 0 and number and result.get("status") != "running":
            dropped.add(result["tool_use_id"])
    if not dropped:
        return
    what = (
        f"{len(dropped)} of these {len(calls)} calls ran, but were removed with their results to save context"
    )
    for index in last:
        blocks = [b for b in draft.blocks(index) if b.get("tool_use_id", b.get("id")) not in dropped]
        if index == last.start:
            first_call = next(n for n, block in enumerate(blocks) if is_call(block))
            blocks.insert(first_call, text_block(marker(what, draft.handle(index, 0))))
        draft.rewrite(index, blocks)


def _is_clippable(draft: Draft, index: int, block: Block, goal: Goal) -> bool:
    if is_result(block):
        return block.get("tool_use_id") not in goal.kept
    return draft.history[index].role == "assistant"


def _fingerprint(draft: Draft, index: int) -> bytes | None:
    """What a round did, apart from its ids. Stubs all look alike, so an edited round has none."""
    calls, results = draft.history[index].blocks, draft.history[index + 1].blocks
    plain = all(is_result(b) and b.get("status") != "running" for b in results)
    if index + 1 in draft.edits or not plain or not any(map(is_call, calls)):
        return None
    said = [(block.get("name"), text_of(block)) for block in calls if not is_thinking(block)]
    return json.encode((said, [(block.get("is_error"), block.get("content")) for block in results]))
