"""A gateway request's memory. Its client resends the whole history, so the history is the key."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from msgspec import json
from msgspec.structs import replace

from spillway.context.checkpoint import Checkpoint
from spillway.context.keys import exact_key, prefix_keys
from spillway.send.offload import offloaded
from spillway.send.ports import Memory
from spillway.send.request import Request
from spillway.service.gateway.identity import Caller
from spillway.service.gateway.shelf import Shelf
from spillway.store import StoredCheckpoint

CLAIM_SECONDS = 15
POLL_SECONDS = 0.1
LARGE = 1_000_000
STANDBY = b"standby "
"""Prefixes the keys of checkpoints that leave out the newest message, and are used only at need."""

_decode = json.Decoder(Checkpoint).decode


class GatewayMemory(Memory):
    """Raises `ValueError` for a history that cannot be read."""

    def __init__(self, shelf: Shelf, caller: Caller, request: Request) -> None:
        super().__init__()
        self._shelf, self._caller, self._request = shelf, caller, request
        self.root = prefix_keys(caller.scope, request.history, [1])[1]

    async def load(self) -> None:
        await self._load(b"")

    async def adopt_standby(self) -> bool:
        return await self._load(STANDBY)

    async def commit(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint = await self._add(checkpoint, b"")
        # Some clients add a passing reminder to their newest message, so no later history matches it.
        newest = checkpoint.covers - 1
        if newest >= checkpoint.cut and newest not in checkpoint.edits:
            await self._add(replace(checkpoint, covers=newest), STANDBY)

    async def recall(self, key: bytes) -> str | None:
        return await self._shelf.note(self._scoped(key))

    async def remember(self, key: bytes, text: str) -> None:
        await self._shelf.leave_note(self._scoped(key), self._caller.owner, text)

    @asynccontextmanager
    async def compacting(self) -> AsyncIterator[None]:
        """Requests with the same history take turns, on any replica, so that only the first one pays."""
        [key], holder = await self._keys([len(self._request.history)]), secrets.token_hex(8)
        while not await self._shelf.claim(key, holder, CLAIM_SECONDS):
            await asyncio.sleep(POLL_SECONDS)
        renewing = asyncio.create_task(self._renew(key, holder))
        try:
            await self.load()
            yield
        finally:
            renewing.cancel()
            await self._shelf.release(key, holder)

    async def _load(self, shelf: bytes) -> bool:
        async def keys(lengths: list[int]) -> list[bytes]:
            return [shelf + key for key in await self._keys(lengths)]

        stored = await self._shelf.find(shelf + self.root, len(self._request.history), keys)
        current = (self.checkpoint.covers, self.checkpoint.generation) if self.checkpoint else (0, 0)
        if stored is None or (stored.covers, stored.generation) <= current:
            return False
        self.checkpoint = _decode(stored.body)
        return True

    async def _add(self, checkpoint: Checkpoint, shelf: bytes) -> Checkpoint:
        [key], body = await self._keys([checkpoint.covers]), json.encode(checkpoint)
        ours = StoredCheckpoint(
            shelf + self.root, shelf + key, checkpoint.covers, checkpoint.generation, self._caller.owner, body
        )
        return _decode((await self._shelf.add(ours)).body)

    async def _renew(self, key: bytes, holder: str) -> None:
        while True:
            await asyncio.sleep(CLAIM_SECONDS / 3)
            await self._shelf.claim(key, holder, CLAIM_SECONDS)

    async def _keys(self, lengths: Iterable[int]) -> list[bytes]:
        scope, history = self._caller.scope, self._request.history
        size, wanted, known = len(self._request.original or b""), sorted(set(lengths)), self._shelf.known_keys
        exact = await offloaded(lambda: exact_key(scope, history, wanted), size, above=LARGE)
        if (keys := known.get(exact)) is None:
            found = await offloaded(lambda: prefix_keys(scope, history, wanted), size, above=LARGE)
            keys = list(found.values())
            if len(keys) <= known.maxsize:
                known[exact] = keys
        return keys

    def _scoped(self, key: bytes) -> bytes:
        return hashlib.sha256(self._caller.scope + key).digest()
