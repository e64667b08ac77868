"""Requests that the driver has no part in."""

from aiohttp import web

from spillway.service.errors import error_response
from spillway.service.gateway.headers import downward, upward
from spillway.upstream.http import Upstream
from spillway.upstream.transport import TransportError


async def relay(upstream: Upstream, request: web.Request, body: bytes) -> web.StreamResponse:
    if ".." in request.path.replace("\\", "/").split("/"):
        return error_response(404, "not_found_error", "The gateway relays only paths under /v1/.")
    try:
        answer = await upstream.request(
            request.method, request.rel_url.raw_path_qs, upward(request.headers), body or None
        )
    except TransportError as error:
        return error_response(502, "api_error", str(error))
    response = web.StreamResponse(status=answer.status, headers=downward(answer.headers))
    try:
        await response.prepare(request)
        while chunk := await answer.read():
            await response.write(chunk)
    except (TransportError, ConnectionError):
        # Ending the body cleanly would pass a part of it off as the whole.
        if request.transport:
            request.transport.close()
    finally:
        await answer.close()
    return response
