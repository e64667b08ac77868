"""The prompt cache, which is written only at cache markers."""

import time
from collections.abc import Callable
from itertools import pairwise

from cachetools import LRUCache

from .blocks import THINKING, digest, markers_on
from .errors import Json, Rejection
from .prompt import Prompt
from .tokens import scaled

MAX_MARKERS = 4
LOOKBACK_BLOCKS = 20

Marker = tuple[int, int]
"""A block's position in the prompt, and a lifetime in seconds."""


def checked_markers(body: Json, prompt: Prompt) -> list[Marker]:
    blocks = prompt.blocks
    markers = [(position, ttl) for position, block in enumerate(blocks) for ttl in block.markers]
    for ttl in markers_on(body):
        last = max((i for i, block in enumerate(blocks) if block.type not in THINKING), default=0)
        if (last, ttl) not in markers:
            markers.append((last, ttl))
    if len(markers) > MAX_MARKERS:
        raise Rejection(
            f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(markers)}."
        )
    for (_, earlier), (position, later) in pairwise(markers):
        if later > earlier:
            raise Rejection(
                f"{prompt.path_of(position)}.cache_control.ttl: a ttl='1h' cache_control block must not "
                "come after a ttl='5m' cache_control block. Note that blocks are processed in the "
                "following order: `tools`, `system`, `messages`."
            )
    return markers


class PromptCache:
    def __init__(self) -> None:
        self.minimum_tokens = 1024
        self.clock: Callable[[], float] = time.monotonic
        self._entries: LRUCache[tuple[bytes, int], tuple[float, int]] = LRUCache(100_000)

    def charge(self, owner: tuple[str, str], prompt: Prompt, markers: list[Marker], scale: float) -> Json:
        """Reads and writes the cache of a credential and model. Returns the input side of the usage."""
        markers = [each for each in markers if scaled(prompt.sizes[each[0]], scale) >= self.minimum_tokens]
        read = cached = 0
        if markers:
            read = scaled(self._read_and_write(digest(owner), prompt, markers), scale)
            cached = scaled(prompt.sizes[markers[-1][0]], scale)
        return {
            "input_tokens": scaled(prompt.tokens, scale) - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }

    def _read_and_write(self, owner: bytes, prompt: Prompt, markers: list[Marker]) -> int:
        now = self.clock()
        digests = tuple(block.digest for block in prompt.blocks)

        def key(position: int) -> tuple[bytes, int]:
            return owner, hash(digests[: position + 1])

        read = 0
        reachable = {p for end, _ in markers for p in range(max(0, end - LOOKBACK_BLOCKS), end + 1)}
        for position in sorted(reachable, reverse=True):
            last_used, ttl = self._entries.get(key(position), (now, 0))
            if now - last_used < ttl:
                self._entries[key(position)] = now, ttl
                read = prompt.sizes[position]
                break
        for position, ttl in markers:
            self._entries[key(position)] = now, ttl
        return read
