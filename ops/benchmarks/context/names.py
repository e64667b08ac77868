"""The measure of forgetting. It shares nothing with the runtime's own extractor.

A name is a path, a file name, a compound identifier or an id in the arguments of a recorded tool call. It is
needed at a step if an earlier message holds it, and lost if that step's prompt does not. Both tests look for
the exact characters, so a path that could be pieced together from its parts counts as lost.
"""

import re
from collections.abc import Iterator
from typing import Any

from spillway.simulator.blocks import as_blocks
from spillway.simulator.errors import Json
from spillway.simulator.transcript import Transcript

SHORTEST, LONGEST = 5, 200
RUN = re.compile(r"[A-Za-z0-9_./-]+")
PATH = re.compile(r"(\.{0,2}/)?[\w.-]*[A-Za-z][\w.-]*(/[\w.-]+)+")
FILE = re.compile(r"[\w.-]+\.(py|[jt]sx?|json|md|txt|html|css|toml|ya?ml|cfg|ini|rst|sh|[ch]|cc|go|rs|pony)")
SYMBOL = re.compile(r"[A-Za-z0-9]_+[A-Za-z0-9]|[a-z][A-Z]")
ID = re.compile(r"(?=.*[A-Za-z])(?=.*\d).+|\d{6,}")
STRUCTURE = ("type", "role", "id", "tool_use_id", "cache_control")


def names_in(text: str) -> set[str]:
    found = set()
    for run in RUN.findall(text):
        run = run.rstrip("./-")
        if PATH.fullmatch(run) or FILE.fullmatch(run):
            found.add(run)
        else:
            found.update(
                part for part in re.split(r"[./-]", run) if SYMBOL.search(part) or ID.fullmatch(part)
            )
    return {name for name in found if SHORTEST <= len(name) <= LONGEST}


def values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from values(part)
    else:
        yield str(value)


def readable(content: Any) -> str:
    """What a model reads in a message's content, or in a system prompt."""
    blocks = as_blocks(content or [])
    return "\n".join(values([[v for key, v in block.items() if key not in STRUCTURE] for block in blocks]))


def needed_by_step(transcript: Transcript) -> list[set[str]]:
    """Names in the system prompt or the tools are left out, since nothing can lose them."""
    fixed = readable(transcript.system) + "\n".join(values(transcript.tools))
    earlier, needed = "", []
    for message in transcript.messages:
        if message["role"] == "assistant":
            calls = [block["input"] for block in as_blocks(message["content"]) if block["type"] == "tool_use"]
            used = names_in("\n".join(values(calls)))
            needed.append({name for name in used if name not in fixed and name in earlier})
        earlier += "\n" + readable(message["content"])
    return needed


def lost(needed: set[str], messages: list[Json]) -> set[str]:
    prompt = "\n".join(readable(message["content"]) for message in messages) if needed else ""
    return {name for name in needed if name not in prompt}
