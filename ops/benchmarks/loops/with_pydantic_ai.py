from collections.abc import AsyncIterable

from pydantic_ai import Agent
from pydantic_ai.usage import UsageLimits

from ops.benchmarks.loops import work
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read

agent = Agent(f"anthropic:{MODEL}", tools=[read], model_settings={"max_tokens": MAX_TOKENS})


async def drain(context: object, events: AsyncIterable[object]) -> None:
    async for _ in events:
        pass


async def converse() -> str:
    result = await agent.run(TASK, event_stream_handler=drain, usage_limits=UsageLimits(request_limit=None))
    return result.output


work(converse)
