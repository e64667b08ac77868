"""A transcript played through the real gateway against the simulator, and what came of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from spillway.config import Config
from spillway.service.app import running
from spillway.settings import Price, Recovery
from spillway.simulator import Simulator
from spillway.simulator.playback import play
from spillway.simulator.transcript import Transcript
from spillway_telemetry.records import Attempted, Compacted, Record, Reduced, SendInfo, Tokens, Withheld

MODEL = "claude-sonnet-5-6"
OUTPUT_RATIO = 5


class ReplayFailed(Exception):
    pass


@dataclass
class Outcome:
    steps: int = 0
    error: str | None = None
    largest_prompt: int = 0
    withheld: Counter[str] = field(default_factory=Counter)
    reductions: Counter[str] = field(default_factory=Counter)
    compactions: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    bills: dict[str, Tokens] = field(default_factory=dict)

    def listen(self, info: SendInfo, record: Record) -> None:
        match record:
            case Withheld():
                self.withheld[record.kind] += 1
            case Reduced():
                self.reductions[record.stage] += 1
            case Compacted():
                self.compactions[record.reason] += 1
            case Attempted():
                purpose = "discarded" if record.discarded else record.purpose
                self.calls[purpose] += 1
                self.bills[purpose] = self.bills.get(purpose, Tokens()) + record.tokens
                self.largest_prompt = max(self.largest_prompt, record.tokens.prompt)


def relative_cost(tokens: Tokens) -> int:
    """In uncached input tokens, at the usual ratios."""
    return round(Price(input=1, output=OUTPUT_RATIO).of(tokens) * 1e6)


async def replay(
    transcript: Transcript,
    simulator: Simulator,
    settings: Recovery,
    *,
    thinking: bool,
    on_step: Callable[[], None],
) -> Outcome:
    outcome = Outcome()
    async with simulator.serve() as upstream:
        config = Config(port=0, upstream=upstream, store=":memory:", recovery=settings)
        async with running(config, [outcome.listen]) as url, aiohttp.ClientSession(url) as session:

            async def create(body: dict[str, Any]) -> Any:
                async with session.post(
                    "/v1/messages", json=body, headers={"x-api-key": "replay"}
                ) as response:
                    reply = await response.json()
                if not response.ok:
                    raise ReplayFailed(reply["error"]["message"])
                return reply

            try:
                async for _ in play(transcript, simulator, create, model=MODEL, thinking=thinking):
                    outcome.steps += 1
                    on_step()
            except ReplayFailed as failure:
                outcome.error = str(failure)
    return outcome
