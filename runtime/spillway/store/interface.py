"""What a store's callers share with it."""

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
