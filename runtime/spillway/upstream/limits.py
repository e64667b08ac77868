"""Models' limits, as the Models API publishes them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

from cachetools import TLRUCache
from msgspec import DecodeError, Meta, Struct, json

LOOKUP_SECONDS = 3
KNOWN_SECONDS, UNKNOWN_SECONDS = 3600, 60
LONGEST_NAME = 256


class ModelLimits(Struct, frozen=True):
    max_input_tokens: Annotated[int, Meta(ge=0)] | None = None
    max_tokens: Annotated[int, Meta(ge=0)] | None = None


UNPUBLISHED = ModelLimits()

Fetch = Callable[[str], Awaitable[tuple[int, bytes]]]


class LimitsCache:
    """Asks once for each model, however many requests are waiting. A failed lookup fails no request."""

    def __init__(self) -> None:
        self._known: TLRUCache[str, ModelLimits] = TLRUCache(1024, _expiry)
        self._lookups: dict[str, asyncio.Task[ModelLimits]] = {}

    async def get(self, model: str, fetch: Fetch) -> ModelLimits:
        if (limits := self._known.get(model)) is not None:
            return limits
        if len(model) > LONGEST_NAME or not model.strip("."):
            return UNPUBLISHED
        if model not in self._lookups:
            self._lookups[model] = asyncio.create_task(self._look_up(model, fetch))
        return await asyncio.shield(self._lookups[model])

    async def _look_up(self, model: str, fetch: Fetch) -> ModelLimits:
        status, limits = 0, UNPUBLISHED
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                status, body = await fetch(model)
            limits = json.decode(body, type=ModelLimits) if status == 200 else UNPUBLISHED
        except (OSError, DecodeError):
            pass
        finally:
            del self._lookups[model]
        # One caller's bad key says nothing about the model.
        if status != 401:
            self._known[model] = limits
        return limits


def _expiry(model: str, limits: ModelLimits, now: float) -> float:
    return now + (KNOWN_SECONDS if limits.max_input_tokens else UNKNOWN_SECONDS)
