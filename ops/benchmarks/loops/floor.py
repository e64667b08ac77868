"""The least that a loop on aiohttp can do: it parses no reply, and keeps no record."""

import json
import os

import aiohttp

from ops.benchmarks.loops import work
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read


async def converse() -> str:
    fields = {"model": MODEL, "max_tokens": MAX_TOKENS, "stream": True}
    parts = [json.dumps({**fields, "messages": [{"role": "user", "content": TASK}]})[:-2].encode()]
    async with aiohttp.ClientSession(os.environ["ANTHROPIC_BASE_URL"]) as session:
        while True:
            async with session.post("/v1/messages", data=b"".join([*parts, b"]}"])) as response:
                reply = await response.read()
            if b'"tool_use"' not in reply:
                deltas = [json.loads(line[6:]) for line in reply.splitlines() if b"text_delta" in line]
                return "".join(event["delta"]["text"] for event in deltas)
            parts.append(
                b"," + json.dumps({"role": "user", "content": await read(f"file-{len(parts)}")}).encode()
            )


work(converse)
