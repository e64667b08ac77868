"""Where the work stands, computed from the folded calls: the files they touched and the latest plan.

Tools are the caller's own, so both go by how tools and their arguments are commonly named.
"""

import re
from collections.abc import Iterator
from typing import Any

from spillway.context.draft import Draft
from spillway.context.message import Block, is_call, is_failure, is_result
from spillway.context.names import LONGEST_PATH, as_many_as_fit, texts_of
from spillway.context.shorten import clip_text

SHELL_SCANNED = 2000
CHANGED_SHARE = 0.7

_PATH_KEY = re.compile(r"(\w*_)?(file|path|filename|filepath)", re.IGNORECASE)
_CHANGES = re.compile(r"write|edit(?!or)|create|patch|replace|insert|append|delete|remove|move|rename", re.I)
_PLAN_TOOL = re.compile(r"todo|(?<![a-z])plan(?![a-z])", re.IGNORECASE)
_FILE = r"([\w./~-]+\.[A-Za-z]\w*)(?![^\s;])"
_REDIRECT = re.compile(rf"(?:\s>>?|\btee(?: -a)?\s)\s*{_FILE}")
_SED = re.compile(rf"""\bsed -i\S* (?:-\w )*(?:'[^']*'|"[^"]*"|[^\s'"]+) +{_FILE}""")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)


def rounds_back(draft: Draft) -> Iterator[tuple[int, dict[Any, Block]]]:
    """Each folded assistant message, newest first, with the results of its calls by id."""
    for index in reversed(range(draft.task + 1, draft.cut)):
        if draft.history[index].role == "assistant":
            yield index, {b.get("tool_use_id"): b for b in draft.history[index + 1].blocks if is_result(b)}


def files_touched(draft: Draft, room: int) -> list[str]:
    """The most recent that fit, changed files before those only read. A failed call touched nothing."""
    touched: dict[str, bool] = {}
    for index, results in rounds_back(draft):
        for call in filter(is_call, draft.history[index].blocks):
            if isinstance(call.get("input"), dict) and not is_failure(results.get(call.get("id"), {})):
                for path, changes in _paths(call):
                    touched[path] = changes or touched.get(path, False)
    changed = [path for path in touched if touched[path]]
    read = [path for path in touched if not touched[path]]
    lines = _listing(
        "Files changed (scripts may have changed others)",
        changed,
        int(room * CHANGED_SHARE) if read else room,
    )
    return lines + _listing("Files read", read, room - len("\n".join(lines).encode()))


def _listing(heading: str, paths: list[str], room: int) -> list[str]:
    listed = as_many_as_fit(paths, room)
    count = f" ({len(listed)} of {len(paths)})" if len(listed) < len(paths) else ""
    return [f"{heading}, latest first{count}:", *listed] if listed else []


def latest_plan(draft: Draft) -> tuple[int, Block] | None:
    """The last call that set a plan or a to-do list, and its message."""
    for index in reversed(range(draft.task + 1, len(draft.history))):
        for block in reversed(draft.history[index].blocks):
            if is_call(block) and block.get("input") and _PLAN_TOOL.search(str(block.get("name"))):
                return index, block
    return None


def plan_lines(draft: Draft, room: int) -> list[str]:
    """Nothing while the call itself is still in the prompt."""
    plan = latest_plan(draft)
    if not plan or plan[0] >= draft.cut:
        return []
    call = plan[1]
    arguments = call["input"].values() if isinstance(call["input"], dict) else [call["input"]]
    items = [item for value in arguments for item in (value if isinstance(value, list) else [value])]
    lines = (" | ".join(texts_of({**call, "input": item})) for item in items)
    return [f"Latest {call.get('name')}:", clip_text("\n".join(f"- {line}" for line in lines), room)]


def _paths(call: Block) -> Iterator[tuple[str, bool]]:
    """Each file that a call names, and whether it changes it."""
    arguments = {key: value for key, value in call["input"].items() if isinstance(value, str)}
    command = arguments.get("command", "")[:SHELL_SCANNED]
    # An editor tool names its action in a one-word command.
    action = command if command.isidentifier() else str(call.get("name"))
    for key, value in arguments.items():
        if _PATH_KEY.fullmatch(key) and 1 < len(value) <= LONGEST_PATH and "\n" not in value:
            yield value, bool(_CHANGES.search(action))
        elif value.startswith("*** Begin Patch"):
            yield from ((match[1], True) for match in _PATCHED.finditer(value))
    # Later lines are often a script or a file's content, where `>` compares.
    yield from (
        (path, True) for path in _REDIRECT.findall(command.partition("\n")[0]) + _SED.findall(command)
    )
