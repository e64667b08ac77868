from ops.benchmarks.loops import work
from ops.benchmarks.loops.sdk_client import client
from ops.benchmarks.script import MAX_TOKENS, MODEL, READ_TOOL, TASK, read


async def converse() -> str:
    messages = [{"role": "user", "content": TASK}]
    while True:
        async with client.messages.stream(
            model=MODEL, max_tokens=MAX_TOKENS, tools=[READ_TOOL], messages=messages
        ) as stream:
            reply = await stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        call = reply.content[-1]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": await read(**call.input)}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


work(converse)
