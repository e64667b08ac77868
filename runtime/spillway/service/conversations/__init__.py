from aiohttp import web

from spillway.service.runtime import Runtime


def install(app: web.Application, runtime: Runtime) -> None:
    pass
