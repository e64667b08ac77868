"""The task, and the scripted model that does it: a trail of files, each of which names the next."""

import json
import re
from pathlib import Path
from typing import Any

from ops.interop.catalogue import Client
from spillway.simulator import Say
from spillway.simulator.prompt import Prompt, read_prompt
from tests.support.histories import prose

TASK = "Follow the trail of notes to its end, and report what the last one says."
ANSWER = "The trail ends at the old mill."
FILES = 48
LINES, WORDS = 60, 25


class Trail:
    """The model knows only what the newest tool result says, so a lost or stale result derails it."""

    def __init__(self, folder: Path, client: Client) -> None:
        self._folder, self._client = folder, client
        self.prompts: list[Prompt] = []
        self.without_task = 0
        for number in range(FILES):
            lead = f"Next: note_{number + 1}.txt" if number + 1 < FILES else ANSWER
            filler = [prose(WORDS, number * LINES + line) for line in range(LINES)]
            (folder / f"note_{number}.txt").write_text("\n".join([lead, *filler]))

    def __call__(self, body: dict[str, Any]) -> Say:
        if not body.get("tools"):
            return Say("A side request, such as one for a title.")
        self.prompts.append(read_prompt(body))
        self.without_task += TASK not in json.dumps(body["messages"])
        newest = _newest_result(body["messages"])
        if newest is None:
            return self._read("note_0.txt")
        if lead := re.search(r"Next: (note_\d+\.txt)", newest):
            return self._read(lead[1])
        return Say(ANSWER if ANSWER in newest else f"The trail went cold at: {newest[:300]}")

    def _read(self, name: str) -> Say:
        arguments = {self._client.parameter: str(self._folder / name)}
        call = {"type": "tool_use", "name": self._client.tool, "input": arguments}
        return Say([{"type": "text", "text": f"Reading {name}."}, call])


def _newest_result(messages: list[dict[str, Any]]) -> str | None:
    blocks = [
        block for message in messages if isinstance(message["content"], list) for block in message["content"]
    ]
    return next((json.dumps(block) for block in reversed(blocks) if block["type"] == "tool_result"), None)
