import pytest

from spillway.store import Store
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").fresh_database()
    return str(tmp_path / "spillway.db")


@pytest.fixture
async def open_store():
    opened = []

    async def open_store(location):
        opened.append(await Store.open(location))
        return opened[-1]

    yield open_store
    for store in opened:
        await store.close()


@pytest.fixture
async def store(open_store, location):
    return await open_store(location)


@pytest.fixture
async def replica(store, open_store, location):
    return await open_store(location)
