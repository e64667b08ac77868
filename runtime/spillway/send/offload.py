"""Keeps work on large prompts from stalling other streams."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def offloaded(work: Callable[[], T], size: int, *, above: int) -> T:
    """A thread costs more than small work does, so only work `above` this size gets one."""
    return await asyncio.to_thread(work) if size > above else work()
