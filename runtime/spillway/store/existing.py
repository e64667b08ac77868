"""Opening a store creates it. A command that only inspects one checks first."""

from contextlib import closing

from spillway.store.database import engine_for
from spillway.store.interface import StoreError
from spillway.store.migrations import VERSION_TABLE


def require_existing(location: str) -> None:
    """Blocks. Raises `StoreError` unless a service has used this store."""
    engine, cause = engine_for(location), ""
    try:
        sql = engine.connect()
        with closing(sql.connection):
            if engine.has_table(sql, VERSION_TABLE):
                return
    except engine.errors as error:
        cause = f" ({engine.explain(error)})"
    raise StoreError(f"Found no store at {engine.name}{cause}. Name the service's with --store.")
