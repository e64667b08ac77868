"""`spillway demo`."""

import click

from spillway.cli.running import listening, run, until_stopped

FOREIGN_VARIABLES = ("ANTHROPIC_", "OTEL_", "SPILLWAY_")


@click.command()
@click.option("--port", default=8787, show_default=True, type=click.IntRange(0, 65535), help="0 picks one.")
@click.option("--incident", is_flag=True, help="Have one agent start thrashing, which fires the alerts.")
def demo(port: int, incident: bool) -> None:
    """Run the service under simulated traffic.

    It needs no key, uses no network and writes no file.
    """
    import asyncio
    import logging
    import os

    for name in [name for name in os.environ if name.startswith(FOREIGN_VARIABLES)]:
        del os.environ[name]
    os.environ.update(ANTHROPIC_API_KEY="demo", no_proxy="*")
    # The mishaps are deliberate, and the page tells of them.
    logging.disable(logging.WARNING)

    from spillway.demo.stage import Stage, staged
    from spillway.demo.stories import REVIEWER

    async def traffic(stage: Stage) -> None:
        click.echo(f"Live page: {stage.url}/ui\nMetrics:   {stage.url}/metrics")
        await stage.warm_up()
        state = f"Incident: {REVIEWER.agent} is thrashing" if incident else "The agents are at work"
        click.echo(f"{state}. Press Ctrl-C to stop.")
        await stage.play(incident=incident)

    async def main() -> None:
        async with staged(port) as stage, asyncio.TaskGroup() as tasks:
            playing = tasks.create_task(traffic(stage))
            await until_stopped()
            playing.cancel()

    with listening("127.0.0.1", port):
        run(main())
