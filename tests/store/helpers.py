import asyncio

from spillway.store import StoredCheckpoint, StoreError


def checkpoint(key=b"key", covers=2, generation=0, *, root=b"root", owner="ann", body=b"body"):
    return StoredCheckpoint(root, key, covers, generation, owner, body)


async def execute(store, query, *values):
    return await store.database.write(lambda sql: sql.execute(query, *values))


async def count(store, table):
    return await store.database.read(lambda sql: sql.value(f"SELECT count(*) FROM {table}"))


async def until_back(store):
    async with asyncio.timeout(60):
        while True:
            try:
                return await store.ping()
            except StoreError:
                await asyncio.sleep(0.05)
