"""The Anthropic Python SDK: a loop over `create` or `stream`, or its own tool runner."""

import os
import sys
from pathlib import Path

import anthropic


@anthropic.beta_tool
def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


def ask(**request):
    if style == "create":
        return client.messages.create(**request)
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def loop(messages, **request):
    while (reply := ask(messages=messages, tools=[read.to_dict()], **request)).stop_reason == "tool_use":
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": read.call(block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return reply


style, task = sys.argv[1:]
client = anthropic.Anthropic(base_url=os.environ["GATEWAY"])
request = {
    "model": os.environ["MODEL"],
    "max_tokens": 4096,
    "thinking": {"type": "adaptive"},
    "messages": [{"role": "user", "content": task}],
}
if style == "runner":
    final = client.beta.messages.tool_runner(tools=[read], **request).until_done()
else:
    final = loop(**request)
print(final.content[-1].text)
