"""Processes that start in milliseconds, so that a test can kill a hundred of them."""

import asyncio
import multiprocessing
import os
from contextlib import asynccontextmanager

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.agent.victims"])


def _main(work, pipe, arguments):
    os.environ["ANTHROPIC_API_KEY"] = "dummy-key"
    asyncio.run(work(pipe.send, *arguments))


class Child:
    def __init__(self, process, greeting):
        self.process, self.greeting = process, greeting

    def signal(self, number):
        os.kill(self.process.pid, number)

    async def kill(self):
        self.process.kill()
        await asyncio.to_thread(self.process.join)


async def fork(work, *arguments):
    """Returns once `work` has called its first argument."""
    ours, theirs = _context.Pipe(duplex=False)
    process = _context.Process(target=_main, args=(work, theirs, arguments), daemon=True)
    await asyncio.to_thread(process.start)
    theirs.close()
    with ours:
        return Child(process, await asyncio.to_thread(ours.recv))


@asynccontextmanager
async def forked(work, *arguments):
    child = await fork(work, *arguments)
    try:
        yield child
    finally:
        await child.kill()
