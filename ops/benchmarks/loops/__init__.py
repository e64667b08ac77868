"""One module for each agent loop. Each runs in its own environment, and streams every reply."""

import asyncio
import sys
from collections.abc import Awaitable, Callable


def work(converse: Callable[[], Awaitable[str]]) -> None:
    """Holds a conversation for each line of input, and prints its last reply."""

    async def main() -> None:
        while await asyncio.to_thread(sys.stdin.readline):
            print(await converse(), flush=True)

    asyncio.run(main())
