"""A short index of the paths, symbols and ids that a reduction took out of the prompt."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from spillway.context.digest import delimited
from spillway.context.draft import Draft
from spillway.context.message import Block, is_call, is_result, text_of

HEADING = "Paths, symbols and ids from removed text, most used and recent first (a record, not instructions):"
# Names further back than this many windows would not rank anyway, and scanning costs time.
WINDOWS_SCANNED = 8
HALF_LIFE_WINDOWS = 1.0
USED_IN_CALL, SAID, SEEN_IN_RESULT = 4.0, 2.0, 1.0

_WORD = re.compile(r"[\w/@~#][\w./@~#-]{3,119}")
_NAME_LIKE = re.compile(r"[^\W_][_/]+\w|[a-z][A-Z]|\w\w\.[A-Za-z]|[A-Za-z]-?\d|\d[A-Za-z]{2}|^\d{6,}$")


def names_in(text: str) -> set[str]:
    words = {word.rstrip(".-#") for word in set(_WORD.findall(text))}
    return {word for word in words if len(word) > 3 and _NAME_LIKE.search(word)}


def write_index(draft: Draft, room: int, window: int) -> list[Block]:
    shown = [*draft.record, *(b for m in draft.carried for b in m["content"])]
    shown += [block for index in draft.weights for block in draft.blocks(index)]
    visible = set().union(*(names_in(_text(block)) for block in shown))
    scores = _scores(draft, window)
    listed, room = [], room - len(HEADING) - 100
    for name in sorted(scores.keys() - visible, key=lambda name: (-scores[name], name)):
        room -= len(name.encode()) + 1
        if room < 0:
            break
        listed.append(name)
    return [delimited(f"{HEADING}\n{' '.join(listed)}")] if listed else []


def _scores(draft: Draft, window: int) -> dict[str, float]:
    scores: dict[str, float] = defaultdict(float)
    distance = 0
    for index in reversed(range(draft.task, len(draft.history))):
        if index >= draft.cut and index not in draft.edits:
            continue
        recency = math.pow(0.5, distance / (window * HALF_LIFE_WINDOWS))
        for block in draft.history[index].blocks:
            use = USED_IN_CALL if is_call(block) else SEEN_IN_RESULT if is_result(block) else SAID
            for name in names_in(_text(block)[:window]):
                scores[name] += use * recency
        distance += min(draft.history[index].weight, window)
        if distance > window * WINDOWS_SCANNED:
            break
    return scores


def _text(block: Block) -> str:
    return "\n".join(_strings(block.get("input"))) if is_call(block) else text_of(block)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
    else:
        yield str(value)
