from tests.agent.conftest import dummy_key
from tests.store.conftest import location, postgres

__all__ = ["dummy_key", "location", "postgres"]
