"""Writes that fail, before or after they commit."""

import random

import pytest

from spillway.simulator import Say
from spillway.store import StoreError
from spillway.store.database import Database
from tests.agent.doors import Refused, Remote, call, path_of, results
from tests.agent.test_loop import shown
from tests.support.rig import MODEL, rig


async def test_writes_of_unknown_fate_lose_nothing_and_repeat_nothing(location, monkeypatch):
    chance, ran, write = random.Random(5), [], Database.write

    async def unreliable(self, work, *arguments):
        if (luck := chance.random()) > 0.15:
            done = await write(self, work, *arguments)
            if luck > 0.4:
                return done
        raise StoreError("It did not answer.")

    def work(job: int):
        ran.append(job)

    agents = {"a": {"model": MODEL, "tools": [path_of(work)]}}
    async with rig(store=location, agents=agents, lease_seconds=1) as service:
        conversation = await Remote.create(service.http, agent="a")
        monkeypatch.setattr(Database, "write", unreliable)
        for turn in range(5):
            service.sim.script(*(call("work", job=turn * 3 + n) for n in range(3)), Say(f"Turn {turn}."))
            result = None
            while result is None:
                try:
                    result = await conversation.send("Work.", f"key {turn}")
                except Refused as refused:
                    assert refused.status == 503
            assert (
                shown([event for _, event in await conversation.events()]) == result.text == f"Turn {turn}."
            )
        history = await conversation.messages()
        assert (ran, len(history)) == (list(range(15)), 40)
        assert not any(result.get("is_error") for result in results(history))


async def test_with_the_disk_full_a_send_is_refused_and_nothing_is_lost(tmp_path, monkeypatch):
    full, write = False, Database.write

    async def limited(self, work, *arguments):
        def within_limit(sql):
            sql.value(f"PRAGMA max_page_count = {1 if full else 10**6}")
            return work(sql)

        return await write(self, within_limit, *arguments)

    monkeypatch.setattr(Database, "write", limited)
    async with rig(store=str(tmp_path / "store.db")) as service:
        conversation = await Remote.create(service.http, model=MODEL)
        await conversation.send("One.")
        full = True
        with pytest.raises(Refused, match="503: The store"):
            await conversation.send("word " * 50_000)
        full = False
        await conversation.send("Two.")
        assert len(await conversation.messages()) == len(service.steps[-1].body["messages"]) + 1 == 4
