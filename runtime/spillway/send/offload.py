"""Keeps work on large prompts from stalling other streams."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

QUICK_COPY = 2_000_000


async def offloaded(work: Callable[[], T], size: int, *, above: int) -> T:
    """A thread costs more than small work does, so only work `above` this size gets one."""
    return await asyncio.to_thread(work) if size > above else work()


async def joined(pieces: list[bytes], size: int) -> bytes:
    """Joining plain bytes is the one large copy that lets go of the interpreter."""
    return await offloaded(lambda: b"".join(pieces), size, above=QUICK_COPY)
