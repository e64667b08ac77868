"""What the gateway needs from a store."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class StoreError(Exception):
    """The store cannot be used now. The message names the cause and holds no password."""


class StoredCheckpoint(Struct, frozen=True):
    root: bytes
    """Identifies the scope and the first message."""
    key: bytes
    """Identifies the scope and all the messages covered."""
    covers: int
    generation: int
    """Counts up as one history is reduced again."""
    owner: str
    body: bytes


class CheckpointStore(Protocol):
    async def lengths(self, root: bytes, at_most: int) -> list[int]:
        """The distinct `covers` under this root, longest first."""

    async def find(self, keys: Sequence[bytes]) -> StoredCheckpoint | None:
        """The longest, then newest, checkpoint with one of these keys. Use renews its expiry."""

    async def add(self, checkpoint: StoredCheckpoint) -> StoredCheckpoint:
        """Store it durably, unless its key and generation are taken. Return the one that stands."""


class NoteStore(Protocol):
    """Short-lived text that replicas share."""

    async def get(self, key: bytes) -> str | None: ...

    async def put(self, key: bytes, owner: str, text: str, seconds: float) -> None: ...

    async def claim(self, key: bytes, holder: str, seconds: float) -> bool:
        """Take the key if it is free or expired, or renew it if `holder` has it."""

    async def release(self, key: bytes, holder: str) -> None: ...
