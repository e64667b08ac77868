"""`spillway serve` as a process of its own."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass


@dataclass
class Served:
    url: str
    process: asyncio.subprocess.Process

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


@asynccontextmanager
async def serve(*flags, cwd, env=None):
    """Its logs go to `serve.log` in `cwd`."""
    with open(os.path.join(cwd, "serve.log"), "ab") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "spillway", "serve", "--port", "0", *map(str, flags)),
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
        )
    served = Served("", process)
    try:
        announced = re.search(r"listening on (http://[^,\s]+)", (await process.stdout.readline()).decode())
        assert announced, f"the service did not start: see {cwd}/serve.log"
        served.url = announced[1]
        yield served
    finally:
        await served.kill()
