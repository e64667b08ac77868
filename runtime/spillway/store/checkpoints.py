"""The gateway's checkpoints."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from spillway.store.database import URGENT_SECONDS, Database
from spillway.store.interface import StoredCheckpoint, StoreError
from spillway.store.sql import Row, Sql, escape, placeholders, unescape

RENEW_AFTER_SECONDS = 60
INLINE_BODY_BYTES = 256 * 1024
KEYS_PER_QUERY = 500
FIELDS = "root, key, covers, generation, owner"
THIS_ONE = "key = ? AND generation = ?"

# Hops from one length to the next. DISTINCT would visit every checkpoint of a popular first message.
LENGTHS = """
    WITH RECURSIVE lengths (covers) AS (
        SELECT max(covers) FROM checkpoints WHERE root = ? AND covers <= ?
        UNION ALL
        SELECT (SELECT max(covers) FROM checkpoints WHERE root = ? AND covers < lengths.covers)
        FROM lengths WHERE covers IS NOT NULL
    )
    SELECT covers FROM lengths WHERE covers IS NOT NULL ORDER BY covers DESC
"""


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._renewals: dict[tuple[bytes, int], asyncio.Task[None]] = {}

    async def lengths(self, root: bytes, at_most: int) -> list[int]:
        """The distinct `covers` under this root, longest first."""
        return [covers for (covers,) in await self._database.lookup(LENGTHS, root, at_most, root)]

    async def find(self, keys: Sequence[bytes]) -> StoredCheckpoint | None:
        """The longest, then newest, checkpoint with one of these keys. Use renews its expiry."""
        matches: list[Row] = []
        for start in range(0, len(keys), KEYS_PER_QUERY):
            matches += await self._best_match(keys[start : start + KEYS_PER_QUERY])
        if not matches:
            return None
        root, key, covers, generation, owner, body, idle = max(matches, key=lambda row: row[2:4])
        if body is None:
            query = f"SELECT body FROM checkpoints WHERE {THIS_ONE}"
            body = await self._database.read(lambda sql: sql.value(query, key, generation), URGENT_SECONDS)
            if body is None:
                return None
        if idle > RENEW_AFTER_SECONDS and (key, generation) not in self._renewals:
            self._renewals[key, generation] = asyncio.create_task(self._renew(key, generation))
        return StoredCheckpoint(root, key, covers, generation, unescape(owner), body)

    async def add(self, checkpoint: StoredCheckpoint) -> StoredCheckpoint:
        """Store it durably, unless its key and generation are taken. Return the one that stands."""

        def insert(sql: Sql) -> StoredCheckpoint:
            # Updating on conflict returns the winner in the same statement, so expiry cannot slip between.
            [(root, key, covers, generation, owner, body)] = sql.all(
                f"INSERT INTO checkpoints ({FIELDS}, body, used_at) VALUES (?, ?, ?, ?, ?, ?, clock()) "
                f"ON CONFLICT (key, generation) DO UPDATE SET used_at = clock() RETURNING {FIELDS}, body",
                *(checkpoint.root, checkpoint.key, checkpoint.covers, checkpoint.generation),
                *(escape(checkpoint.owner), checkpoint.body),
            )
            return StoredCheckpoint(root, key, covers, generation, unescape(owner), body)

        return await self._database.write(insert, URGENT_SECONDS)

    async def finish_renewals(self) -> None:
        await asyncio.gather(*self._renewals.values())

    async def _best_match(self, keys: Sequence[bytes]) -> list[Row]:
        return await self._database.lookup(
            f"SELECT {FIELDS}, CASE WHEN length(body) <= {INLINE_BODY_BYTES} THEN body END, "
            "clock() - used_at FROM checkpoints WHERE (key, generation) = ("
            f"SELECT key, generation FROM checkpoints WHERE key IN ({placeholders(len(keys))}) "
            "ORDER BY covers DESC, generation DESC LIMIT 1)",
            *keys,
        )

    async def _renew(self, key: bytes, generation: int) -> None:
        query = f"UPDATE checkpoints SET used_at = clock() WHERE {THIS_ONE}"
        try:
            # After a failure the checkpoint is still due, so its next use tries again.
            with suppress(StoreError):
                await self._database.write(lambda sql: sql.execute(query, key, generation), URGENT_SECONDS)
        finally:
            del self._renewals[key, generation]
