"""`spillway purge`."""

from pathlib import Path

import click

from spillway.cli.running import run
from spillway.cli.serve import config_option, store_option


@click.command()
@click.argument("owner")
@store_option
@config_option
def purge(owner: str, store: str | None, config: Path | None) -> None:
    """Delete all of one caller's data, for good.

    OWNER is a token's name: "default" for SPILLWAY_TOKEN, or "" for traffic that had no token.
    """
    from spillway.config import ConfigError, load_config
    from spillway.store import Store, StoreError
    from spillway.store.existing import require_existing

    async def main() -> dict[str, int]:
        location = load_config(config, {} if store is None else {"store": store}).store
        require_existing(location)
        opened = await Store.open(location)
        try:
            return await opened.purge(owner)
        finally:
            await opened.close()

    try:
        counts = run(main())
    except (ConfigError, StoreError) as error:
        raise click.ClickException(str(error)) from None
    deleted = ", ".join(f"{table} {count}" for table, count in counts.items() if count)
    click.echo(f"Deleted the rows of {owner!r}: {deleted}." if deleted else f"{owner!r} has no data here.")
