from anthropic import beta_async_tool

from ops.benchmarks.loops import work
from ops.benchmarks.loops.sdk_client import client
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read

tool = beta_async_tool(read)


async def converse() -> str:
    messages = [{"role": "user", "content": TASK}]
    runner = client.beta.messages.tool_runner(
        model=MODEL, max_tokens=MAX_TOKENS, tools=[tool], messages=messages, stream=True
    )
    async for stream in runner:
        reply = await stream.get_final_message()
    return reply.content[0].text


work(converse)
