"""Histories of 4 and 40 MB, through both doors."""

import secrets
from functools import cache

from msgspec import json

from ops.benchmarks.growth.lab import SCALES, Lab, Service, require
from ops.benchmarks.growth.provider import FOUND, NEEDLE, RECALL
from ops.benchmarks.script import READ_TOOL, source_text

USUAL_BYTES, PART_BYTES = 4_000_000, 4000
ROOMY, TIGHT = "roomy", "window-200000"
MANY, ONE, TALK = "many results", "one result", "many turns of talk"


@cache
def _body(shape: str, scale: int) -> bytes:
    """All messages but the first. The last of the big ones holds the needle."""
    size, messages = USUAL_BYTES * scale, []
    count = 1 if shape == ONE else size // PART_BYTES
    for n in range(count):
        text = source_text(size // count, n) + (NEEDLE if n == count - 1 else "")
        said = [{"type": "tool_use", "id": f"toolu_{n}", "name": "read", "input": {"path": f"src/{n}.py"}}]
        heard = [{"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": text}]
        messages.append({"role": "assistant", "content": text if shape == TALK else said})
        messages.append({"role": "user", "content": f"And after {n}?" if shape == TALK else heard})
    return json.encode(messages)[1:-1]


def request(model: str, task: str, shape: str, scale: int, *turns: str) -> bytes:
    """`turns` follow the history, starting with the assistant's."""
    opening = {"model": model, "max_tokens": 1000, "tools": [READ_TOOL]}
    first = json.encode({**opening, "messages": [{"role": "user", "content": task}]}).removesuffix(b"]}")
    roles = ("assistant", "user")
    later = [json.encode({"role": roles[n % 2], "content": turn}) for n, turn in enumerate(turns)]
    return b",".join([first, _body(shape, scale), *later]) + b"]}"


async def measure(lab: Lab, store: str, location: str) -> None:
    async with lab.service(f'store = "{location}"') as service:
        await converse(service)
        for shape in (MANY, ONE, TALK):
            for scale in SCALES * lab.bench.repeats:
                await _gateway(service, f"{shape}, {store}", shape, scale)
                if shape != TALK:
                    await _conversation(service, f"{shape}, {store}", shape, scale)


async def converse(service: Service) -> None:
    """Also a warm-up, since a process loads the SDK for its first conversation."""
    created, _ = await service.ask("/conversations", json.encode({"model": ROOMY}))
    await say(service, json.decode(created)["id"], "Hello.")


async def say(service: Service, conversation: str, words: str) -> dict:
    answer, _ = await service.ask(f"/conversations/{conversation}/sends", json.encode({"content": words}))
    result = json.decode(answer)
    require(result["status"] == "completed", f"The send ended as {result}")
    return result


async def _gateway(service: Service, label: str, shape: str, scale: int) -> None:
    task = f"Task {secrets.token_hex(8)}."
    cases = (
        ("Gateway, not streamed, no checkpoint", ROOMY, (), False),
        ("Gateway, recovery from a rejection", TIGHT, (), True),
        ("Gateway, checkpoint to apply", TIGHT, ("Done.", "Go on."), False),
    )
    for work, model, turns, reduces in cases:
        body = request(model, task, shape, scale, *turns)
        _, stages = await service.measure(f"{work}: {label}", scale, service.ask("/v1/messages", body))
        require(bool(stages) == reduces, f"{work}: {label}: the stages were {stages!r}")


async def _conversation(service: Service, label: str, shape: str, scale: int) -> None:
    body = request(TIGHT, "Task.", shape, scale, "Done.")
    created, _ = await service.measure(f"Import: {label}", scale, service.ask("/conversations", body))
    id = json.decode(created)["id"]
    await service.measure(f"First send, with recovery: {label}", scale, say(service, id, "Go on."))
    result = await service.measure(f"Send that calls `recall`: {label}", scale, say(service, id, RECALL))
    require(result["content"][0]["text"] == FOUND, f"recall missed the needle: {result}")
    reading = service.ask(f"/conversations/{id}/messages")
    history, _ = await service.measure(f"Reading the history: {label}", scale, reading)
    require(len(history) > USUAL_BYTES * scale, "The history came back short")
