"""One transcript played under one policy, and what the simulator saw of it."""

from dataclasses import astuple, dataclass

import aiohttp
from msgspec import json

from ops.benchmarks.context.baselines import Unreduced
from ops.benchmarks.context.names import lost, needed_by_step
from spillway.replay import MODEL, replay
from spillway.settings import Recovery
from spillway.simulator import Simulator
from spillway.simulator.errors import Json
from spillway.simulator.playback import play
from spillway.simulator.transcript import Transcript

INPUT_PRICES = {"input_tokens": 1, "cache_read_input_tokens": 0.1, "cache_creation_input_tokens": 1.25}
SUMMARY_OUTPUT_PRICE = 5


@dataclass(frozen=True)
class Score:
    needed: int = 0
    lost: int = 0
    cost: float = 0
    summaries: int = 0
    finished: int = 0
    """Conversations that reached their last step without a rescue."""

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


class Meter:
    def __init__(self, transcript: Transcript, window: int) -> None:
        self.simulator = Simulator(window=window)
        # A slow machine must not expire the cache.
        self.simulator.cache.clock = lambda: 0
        self._needed = needed_by_step(transcript)
        self._steps = self._lost = 0

    def step(self) -> None:
        requests = self.simulator.requests
        answered = [seen for seen in requests if seen.purpose == "step" and seen.outcome == "ok"][-1]
        self._lost += len(lost(self._needed[self._steps], answered.body["messages"]))
        self._steps += 1
        requests.clear()

    def score(self, *, rescued: bool = False) -> Score:
        """A step that was never reached has lost all its names."""
        simulator = self.simulator
        if simulator.invalid:
            raise RuntimeError(f"the simulator refused a prompt: {simulator.invalid[0]}")
        cost = sum(simulator.bill[field] * price for field, price in INPUT_PRICES.items())
        return Score(
            needed=sum(map(len, self._needed)),
            lost=self._lost + sum(map(len, self._needed[self._steps :])),
            cost=cost + simulator.bills["summary"]["output_tokens"] * SUMMARY_OUTPUT_PRICE,
            summaries=sum(count for (purpose, _), count in simulator.tally.items() if purpose == "summary"),
            finished=self._steps == len(self._needed) and not rescued,
        )


async def run_spillway(transcript: Transcript, window: int, settings: Recovery) -> Score:
    meter = Meter(transcript, window)
    await replay(transcript, meter.simulator, settings, thinking=False, on_step=meter.step)
    return meter.score()


async def run_baseline(transcript: Transcript, window: int, policy: type[Unreduced]) -> Score:
    meter = Meter(transcript, window)
    async with meter.simulator.serve() as url, aiohttp.ClientSession(url, raise_for_status=True) as session:

        async def post(body: Json, purpose: str) -> Json:
            headers = {"x-api-key": "benchmark", "spillway-purpose": purpose}
            async with session.post("/v1/messages", data=json.encode(body), headers=headers) as response:
                return json.decode(await response.read(), type=dict)

        client = policy(meter.simulator, post)
        async for _ in play(transcript, meter.simulator, client.create, model=MODEL):
            meter.step()
    return meter.score(rescued=client.rescued)
