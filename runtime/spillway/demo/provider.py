"""The simulator as the demo's provider: it improvises replies, and misbehaves on cue."""

import re
from collections import deque
from itertools import count
from random import Random
from typing import Any

from cachetools import LRUCache
from msgspec import json

from spillway.demo import workplace
from spillway.simulator import Fault, Say, Simulator

WINDOW = 32_000
OUTPUT_CAP = 8_192
BYTE_LIMIT = 400_000
CUE = re.compile(rb"ticket-\d+")


class Provider:
    def __init__(self) -> None:
        self.simulator = Simulator(
            window=WINDOW, output_cap=OUTPUT_CAP, byte_limit=BYTE_LIMIT, model=self._say, keep_requests=False
        )
        self.simulator.faults = self._fault
        self.seconds = 0.0
        """How long a reply takes, on average. This sets the pace of the traffic."""
        self._random, self._numbers = Random(0), count()
        self._cues: LRUCache[bytes, deque[Say | Fault]] = LRUCache(1000)

    def cue(self, *items: Say | Fault) -> str:
        """A word that brings these about, in order, when the newest message holds it."""
        word = f"ticket-{next(self._numbers)}"
        self._cues[word.encode()] = deque(items)
        return word

    def _cued(self, body: dict[str, Any]) -> deque[Say | Fault]:
        found = CUE.search(json.encode(body["messages"][-1]))
        return self._cues.get(found[0] if found else b"") or deque()

    def _fault(self, body: dict[str, Any]) -> Fault | None:
        if (cued := self._cued(body)) and isinstance(fault := cued[0], Fault):
            cued.popleft()
            return fault
        return Fault.stall(self.seconds * self._random.uniform(0.3, 1.7)) if self.seconds else None

    def _say(self, body: dict[str, Any]) -> Say:
        if (cued := self._cued(body)) and isinstance(say := cued[0], Say):
            cued.popleft()
            return say
        random = self._random
        text = workplace.prose(random, random.randint(2, 12))
        tools = [tool["name"] for tool in body.get("tools", ()) if tool["name"] in workplace.TOOLS]
        if not tools or random.random() < 0.25:
            return Say(text)
        call = {"type": "tool_use", "id": f"toolu_{next(self._numbers)}", "name": random.choice(tools)}
        return Say([{"type": "text", "text": text}, call | {"input": {"target": workplace.subject(random)}}])
