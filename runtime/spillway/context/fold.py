"""The stages that fold old messages into a record: `collapse` for free, `compact` beside a summary."""

import re
from typing import Any

from spillway.context.digest import LABEL, dialogue, user_words, write_record
from spillway.context.draft import Draft, Loss
from spillway.context.goal import Goal
from spillway.context.message import Block, is_call, is_result, text_of, unmarked, weigh
from spillway.context.shorten import clip, without_media
from spillway.context.stages import latest_words
from spillway_telemetry.records import Stage

DELIMITER_WEIGHT = 80
SUMMARY_SHARE = 0.2
DIALOGUE_WINDOWS = 2
RULE_SCANNED = 20_000

_RULE = re.compile(
    r"\b(never|always|must|only|avoid|do not|don.?t|no longer|stop|forbid\w*"
    r"|nunca|siempre|sempre|jamais|toujours|niemals|immer|никогда|всегда|нельзя)\b"
    r"|不要|不得|不能|禁止|必须|必須|务必|必ず|絶対|ないで|절대|반드시|하지 마",
    re.IGNORECASE,
)


def collapse(draft: Draft, goal: Goal) -> None:
    """Fold the oldest rounds, as few as will reach the target."""
    # The record's size is known only once it is written, so a first cut may fall short.
    for _ in range(3):
        cut = _cut_for_target(draft, goal)
        if cut == draft.cut:
            break
        fold(draft, cut, goal)
    if not goal.compacts:
        _age_dialogue(draft, goal)


def _age_dialogue(draft: Draft, goal: Goal) -> None:
    """No summary will come, so the oldest answers become lines of the digest, as few as reach the target."""
    for _ in range(3):
        expected, start = draft.weight, max(draft.condensed, draft.task + 1)
        best, least = start, expected
        for end in (*range(start + 1, draft.cut + 1), *draft.rounds):
            if end > max(goal.recent, draft.cut) or least <= goal.target:
                break
            for index in range(start, end):
                expected -= len(dialogue(draft, index).encode())
                expected -= _gain(draft, index, goal) if index >= draft.cut else 0
            start = end
            if expected < least:
                best, least = end, expected
        if least == draft.weight:
            return
        _condense(draft, best, "collapse")
        fold(draft, max(best, draft.cut), goal)


def _condense(draft: Draft, end: int, stage: Stage) -> None:
    for index in range(draft.condensed, min(end, draft.cut)):
        if said := dialogue(draft, index):
            draft.losses.append(Loss(index, None, stage, len(said.encode())))
    draft.condensed = end


def _cut_for_target(draft: Draft, goal: Goal) -> int:
    expected = draft.weight + (0 if draft.record else goal.digest + len(LABEL))
    best, least, start = draft.cut, draft.weight, draft.cut
    for cut in draft.rounds:
        if cut > goal.recent or least <= goal.target:
            break
        expected -= sum(_gain(draft, index, goal) for index in range(start, cut))
        start = cut
        if expected < least:
            best, least = cut, expected
    return best


def summary_room(goal: Goal) -> int:
    return int((goal.target - goal.base) * SUMMARY_SHARE)


def compact(draft: Draft, goal: Goal, summary: str | None) -> None:
    """Fold all but the newest rounds. Without a summary, the digest stands alone."""
    cut = max(goal.recent, draft.cut)
    if cut <= draft.task + 1:
        return
    if summary is not None:
        draft.summary, draft.summarised = summary, cut
    _condense(draft, cut, "compact")
    fold(draft, cut, goal)
    spoken = {i: weigh(words) for i in range(draft.task + 1, cut) if (words := user_words(draft, i))}
    others = draft.weight - sum(spoken.values())
    # Users' words are the last thing to give way, so they may use the room above the target.
    if draft.weight > goal.compact_above - goal.names:
        _thin_words(draft, goal, spoken, max(goal.target - others, (goal.compact_above - others) // 2))
        refresh(draft, goal)


def fold(draft: Draft, cut: int, goal: Goal) -> None:
    draft.condensed = max(draft.condensed, min(cut, _long_ago(draft, goal)))
    residues = {
        index: [b for b in draft.blocks(index) if not is_result(b) or _may_be_carried(b, goal)]
        for index in range(draft.cut, cut)
        if draft.history[index].role == "user" or dialogue(draft, index)
    }
    gains = {index: _gain(draft, index, goal) for index in range(draft.cut, cut)}
    draft.fold(cut, residues, gains)
    refresh(draft, goal)


def refresh(draft: Draft, goal: Goal) -> None:
    """Write the record again from the folded messages."""
    if draft.cut > draft.task + 1:
        carried = [*_system_messages(draft, goal), *_pinned_rounds(draft, goal)]
        draft.lead(write_record(draft, goal), draft.names, carried)


def _long_ago(draft: Draft, goal: Goal) -> int:
    """Where dialogue has aged into a line of the digest. A chat gets its summary well before that."""
    room = goal.size * DIALOGUE_WINDOWS
    for index in reversed(range(draft.condensed, len(draft.history))):
        room -= min(draft.history[index].weight, goal.size // 2)
        if room < 0:
            return index
    return 0


def _gain(draft: Draft, index: int, goal: Goal) -> int:
    if draft.history[index].role == "system":
        return 0
    stays = [*user_words(draft, index), *(b for b in draft.blocks(index) if _may_be_carried(b, goal))]
    said = dialogue(draft, index) if index >= draft.condensed else ""
    return draft.weights[index] - len(said.encode()) - (weigh(stays) + DELIMITER_WEIGHT if stays else 0)


def _may_be_carried(block: Block, goal: Goal) -> bool:
    return is_result(block) and (block.get("tool_use_id") in goal.kept or "status" in block)


def _thin_words(draft: Draft, goal: Goal, spoken: dict[int, int], room: int) -> None:
    """Keep the current request, then messages that lay down a rule, then the newest others."""
    question = latest_words(draft)
    if question in spoken:
        # Only the real window is a reason to clip the request that is being worked on.
        room_for_it = max(room, (goal.ceiling - goal.base) * 3 // 4 - draft.weight_from(draft.cut))
        blocks, words = draft.blocks(question), user_words(draft, question)
        if spoken.pop(question) > room_for_it:
            share, handle = room_for_it // len(words), draft.handle(question, 0)
            draft.rewrite(question, [b if is_result(b) else clip(b, share, handle) for b in blocks])
        room -= weigh(user_words(draft, question))
    for index in spoken:
        draft.rewrite(index, [b if is_result(b) else without_media(b, None) for b in draft.blocks(index)])
    weights = {index: weigh(user_words(draft, index)) for index in spoken}
    rules = [i for i in spoken if any(_RULE.search(text_of(b)[:RULE_SCANNED]) for b in user_words(draft, i))]
    kept: set[int] = set()
    for candidates, reserve in (
        (sorted(rules, key=weights.__getitem__), room // 3),
        (list(reversed(spoken)), 0),
    ):
        for index in candidates:
            if index not in kept and weights[index] <= room - reserve:
                kept.add(index)
                room -= weights[index]
    for index in spoken:
        if index not in kept:
            draft.rewrite(index, list(filter(is_result, draft.blocks(index))))


def _system_messages(draft: Draft, goal: Goal) -> list[dict[str, Any]]:
    """Tool changes always, since later calls depend on them. Instructions while they fit, newest first.

    A message may also set a field such as the effort, which holds until the next one sets it.
    """
    kept, room = [], (goal.compact_above - goal.base) // 3
    settled = {"role", "content"}
    for message in reversed(draft.history[draft.task + 1 : draft.cut]):
        if message.role == "system":
            blocks = [unmarked(block) for block in message.blocks]
            if weigh(blocks) > room:
                blocks = [block for block in blocks if block.get("type") != "text"]
            if blocks or message.data.keys() - settled:
                settled.update(message.data)
                kept.append({**message.data, "content": blocks})
                room -= weigh(blocks)
    return kept[::-1]


def _pinned_rounds(draft: Draft, goal: Goal) -> list[dict[str, Any]]:
    """Kept results, and calls that are still running, each as a round of its own."""
    calls: dict[Any, Block] = {}
    results: dict[Any, Block] = {}
    for index in range(draft.task + 1, draft.cut):
        calls.update((b.get("id"), b) for b in draft.history[index].blocks if is_call(b))
        results.update((b.get("tool_use_id"), b) for b in draft.blocks(index) if is_result(b))
    rounds: list[dict[str, Any]] = []
    for call, result in results.items():
        if call in calls and (call in goal.kept or result.get("status") == "running"):
            rounds.append({"role": "assistant", "content": [clip(unmarked(calls[call]), goal.digest, None)]})
            rounds.append({"role": "user", "content": [unmarked(result)]})
    return rounds
