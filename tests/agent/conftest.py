from functools import partial

import pytest

from tests.agent.doors import open_door
from tests.support.rig import KEY


@pytest.fixture(autouse=True)
def dummy_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


@pytest.fixture(params=["library", "service"])
def opened(request):
    return partial(open_door, request.param)
