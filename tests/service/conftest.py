import pytest

from spillway.simulator import Simulator
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def sim():
    return Simulator(window=8000)


@pytest.fixture
async def upstream(sim):
    async with sim.serve() as url:
        yield url
