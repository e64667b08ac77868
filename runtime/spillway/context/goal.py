"""How far a reduction should go, in weight."""

from typing import Any

from msgspec import Struct

from spillway.context.draft import Draft
from spillway.context.message import is_result, weigh
from spillway.settings import Recovery

RECENT_SHARE, LEAST_RECENT_SHARE = 0.5, 0.3
DIGEST_SHARE = 0.06
NAMES_SHARE = 0.05


class Goal(Struct, frozen=True, kw_only=True):
    window: int
    """What the model can hold. Only this justifies clipping."""
    size: int
    """The window to reduce for, which a budget may make smaller."""
    ceiling: int
    """The window, less its headroom."""
    base: int
    """What no stage will take: the system prompt, the tools, the task and a protected question."""
    target: int
    compact_above: int
    digest: int
    names: int
    """The room for a digest's lines and for the index of names."""
    recent: int
    """The first of the newest rounds, which stay whole."""
    kept: frozenset[Any]
    """Calls to `keep_tools` whose results fit."""
    compacts: bool
    """The `compact` stage is on, so dialogue can be left to it."""


def fixed_weight(draft: Draft) -> int:
    """The weight that even clipping the task would leave."""
    question = [block for block in draft.blocks(draft.newest) if draft.is_protected(draft.newest, block)]
    return draft.overhead + draft.weights.get(draft.task - 1, 0) + weigh(question)


def base_weight(draft: Draft) -> int:
    counted = draft.task == draft.newest and not draft.recallable
    return fixed_weight(draft) + (0 if counted else draft.weights[draft.task])


def aim(draft: Draft, window: int, soft_window: int, settings: Recovery) -> Goal:
    base, size = base_weight(draft), min(window, soft_window)
    # A large system prompt must not push the whole conversation out, so the target follows the free room.
    free = max(settings.headroom * size - base, 0)
    target = int(max(settings.target * size, base + 0.3 * free))
    compact_above = int(max(settings.compact_above * size, target + 0.3 * free))
    room = target - base
    # As the record grows, the newest rounds give up some of their room, or every later pass would miss.
    recent = max(min(room * RECENT_SHARE, room - draft.lead_weight), room * LEAST_RECENT_SHARE)
    return Goal(
        window=window,
        size=size,
        ceiling=int(settings.headroom * window),
        base=base,
        target=target,
        compact_above=compact_above,
        digest=int(min(DIGEST_SHARE * size, room / 5)),
        names=int(min(NAMES_SHARE * size, room / 4)),
        recent=_first_recent(draft, int(recent)),
        kept=_kept_results(draft, settings.keep_tools, (compact_above - base) // 2),
        compacts="compact" in settings.stages,
    )


def _first_recent(draft: Draft, room: int) -> int:
    recent, end = draft.last_round, len(draft.history)
    for start in reversed(draft.rounds):
        room -= sum(draft.weights[index] for index in range(start, end))
        if room < 0:
            break
        recent = end = start
    return recent


def _kept_results(draft: Draft, tools: frozenset[str], room: int) -> frozenset[Any]:
    kept = set()
    for index in reversed(range(draft.task + 1, len(draft.history)) if tools else ()):
        for block in filter(is_result, draft.blocks(index)):
            call = block.get("tool_use_id")
            if draft.tools.get(call) in tools and (weight := weigh([block])) <= room:
                kept.add(call)
                room -= weight
    return frozenset(kept)
