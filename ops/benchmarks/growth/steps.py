"""Conversations of 500 and 5,000 steps."""

from msgspec import json

from ops.benchmarks.growth.histories import TIGHT, converse, say
from ops.benchmarks.growth.lab import SCALES, Lab, require
from ops.benchmarks.script import TASK

USUAL_STEPS = 500
AGENTS = "".join(
    f'[agents.x{scale}]\nmodel = "{TIGHT}-steps-{USUAL_STEPS * scale}"\nmax_steps = 10000\n'
    'tools = ["ops.benchmarks.script:read"]\n'
    for scale in SCALES
)


async def measure(lab: Lab, store: str, location: str) -> None:
    config, made = f'store = "{location}"\n{AGENTS}', {}
    async with lab.service(config) as service:
        await converse(service)
        for scale in SCALES:
            created, _ = await service.ask("/conversations", json.encode({"agent": f"x{scale}"}))
            id = json.decode(created)["id"]
            result = await service.measure(
                f"Running every step, once: {store}", scale, say(service, id, TASK)
            )
            require(result["steps"] == USUAL_STEPS * scale, f"The send ended early: {result}")
            made[scale] = id, result["id"]
    for _ in range(lab.bench.repeats):
        async with lab.service(config) as service:
            await converse(service)
            await service.ask("/ui")
            for scale, (id, send) in made.items():
                await service.measure(
                    f"Resuming in a new process: {store}", scale, say(service, id, "Go on.")
                )
                paths = {
                    "Reading the steps' history": f"/conversations/{id}/messages",
                    "Replaying the steps' events": f"/conversations/{id}/sends/{send}/events",
                    "Live page of the steps, first view": f"/ui?send={send}",
                    "Live page of the steps, refresh": f"/ui?send={send}",
                }
                for work, path in paths.items():
                    await service.measure(f"{work}: {store}", scale, service.ask(path))
