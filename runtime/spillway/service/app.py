"""The service's routes, and running it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler
from yarl import URL

from spillway.config import Config
from spillway.service import conversations, page
from spillway.service.gateway.door import Gateway
from spillway.service.runtime import Runtime, open_runtime
from spillway_telemetry.records import Listener

LARGEST_BODY = 256 * 2**20


def create_app(runtime: Runtime) -> web.Application:
    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    gateway = Gateway(runtime)
    app = web.Application(client_max_size=LARGEST_BODY)
    app.router.add_post("/v1/messages", gateway.messages)
    app.router.add_route("*", "/v1/{rest:.*}", gateway.relay)
    app.router.add_route("HEAD", "/api/hello", healthy)
    app.router.add_get("/healthz", healthy)
    app.router.add_get("/readyz", healthy)
    app.router.add_get("/metrics", make_aiohttp_handler(runtime.metrics.registry))
    conversations.install(app, runtime)
    page.install(app, runtime)
    return app


@asynccontextmanager
async def running(config: Config, listeners: Sequence[Listener] = ()) -> AsyncIterator[str]:
    """Serve until the block ends. Yields the service's URL."""
    async with open_runtime(config, listeners) as runtime:
        # A client that leaves cancels its handler, which is what stops the spending.
        runner = web.AppRunner(create_app(runtime), handler_cancellation=True, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, config.host, config.port, backlog=4096).start()
            yield str(URL.build(scheme="http", host=config.host, port=runner.addresses[0][1]))
        finally:
            await runner.cleanup()
