"""Alembic runs this file. The transaction and the lock are `migrate`'s."""

from alembic import context

from spillway.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
