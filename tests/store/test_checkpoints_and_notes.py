import asyncio

from tests.store.helpers import checkpoint, execute


async def test_lengths_are_distinct_bounded_and_longest_first(store):
    for number, covers in enumerate([3, 9, 3, 5, 11]):
        await store.checkpoints.add(checkpoint(bytes([number]), covers))
    await store.checkpoints.add(checkpoint(b"other", 4, root=b"other"))
    assert await store.checkpoints.lengths(b"root", 9) == [9, 5, 3]
    assert await store.checkpoints.lengths(b"root", 2) == []


async def test_the_longest_then_newest_is_found_among_many_keys(store):
    best = checkpoint(b"long", 8, 1, owner="a\0\ud800", body=bytes(1_000_000))
    for each in (checkpoint(b"short", 2, 5), checkpoint(b"long", 8, 0), best):
        await store.checkpoints.add(each)
    assert await store.checkpoints.find([b"short", *(b"%d" % n for n in range(2000)), b"long"]) == best
    assert await store.checkpoints.find([b"short"]) == checkpoint(b"short", 2, 5)
    assert await store.checkpoints.find([b"absent"]) is None
    assert await store.checkpoints.find([]) is None


async def test_the_first_writer_wins(store, replica):
    adds = [each.checkpoints.add(checkpoint(body=b"%d" % n)) for n, each in enumerate([store, replica] * 4)]
    assert set(await asyncio.gather(*adds)) == {await store.checkpoints.find([b"key"])}


async def test_use_renews_expiry(store):
    for key in (b"used", b"idle"):
        await store.checkpoints.add(checkpoint(key))
    await execute(store, "UPDATE checkpoints SET used_at = used_at - 7200")
    await store.checkpoints.find([b"used"])
    await store.checkpoints.finish_renewals()
    assert (await store.expire(3600, 3600))["checkpoints"] == 1
    assert await store.checkpoints.find([b"used", b"idle"]) == checkpoint(b"used")


async def test_notes_keep_any_text_until_they_expire(store, replica):
    text = "nul \0, surrogate \udc00, lookalike \ufffd0000, 100%?"
    await store.notes.put(b"key", "ann", text, 600)
    assert await replica.notes.get(b"key") == text
    await store.notes.put(b"key", "ann", "stale", -1)
    assert await replica.notes.get(b"key") is None


async def test_a_claim_has_one_holder(store, replica):
    claims = [each.notes.claim(b"key", str(n), 600) for n, each in enumerate([store, replica] * 4)]
    won = await asyncio.gather(*claims)
    assert won.count(True) == 1
    holder = str(won.index(True))
    await store.notes.release(b"key", "stranger")
    assert not await store.notes.claim(b"key", "stranger", 600)
    assert await store.notes.claim(b"key", holder, -1)
    assert await store.notes.claim(b"key", "heir", 600)
    await store.notes.release(b"key", "heir")
    assert await store.notes.claim(b"key", "stranger", 600)


async def test_memory_stores_are_separate(open_store):
    first, second = await open_store(":memory:"), await open_store(":memory:")
    await first.checkpoints.add(checkpoint())
    assert await first.checkpoints.find([b"key"]) == checkpoint()
    assert await second.checkpoints.find([b"key"]) is None
    assert (await first.purge("ann"))["checkpoints"] == 1
