"""The least that a loop on the SDK's transport can do: it parses no reply, and keeps no record."""

import json

import httpx2

from ops.benchmarks.loops import work
from ops.benchmarks.loops.sdk_client import client
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read


async def converse() -> str:
    fields = {"model": MODEL, "max_tokens": MAX_TOKENS, "stream": True}
    parts = [json.dumps({**fields, "messages": [{"role": "user", "content": TASK}]})[:-2].encode()]
    while True:
        body = b"".join([*parts, b"]}"])
        response = await client.post("/v1/messages", cast_to=httpx2.Response, content=body, stream=True)
        reply = b"".join([chunk async for chunk in response.stream])
        await response.aclose()
        if b'"tool_use"' not in reply:
            deltas = [json.loads(line[6:]) for line in reply.splitlines() if b"text_delta" in line]
            return "".join(event["delta"]["text"] for event in deltas)
        parts.append(
            b"," + json.dumps({"role": "user", "content": await read(f"file-{len(parts)}")}).encode()
        )


work(converse)
