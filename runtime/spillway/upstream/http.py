"""The plain transport. It adds nothing of its own to a request, least of all a credential."""

import asyncio
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from spillway.upstream.limits import LimitsCache, ModelLimits
from spillway.upstream.outgoing import Body, timed
from spillway.upstream.transport import SUMMARY_HEADERS, Purpose, TransportError, read_body, shown

CONNECT_SECONDS = 10
CONNECTION_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError)


class Upstream:
    """The connections to one provider, shared by all callers."""

    def __init__(self, url: str, idle_seconds: float) -> None:
        parsed = URL(url)
        self.url = str(parsed).rstrip("/")
        self.limits = LimitsCache()
        self._idle_seconds = idle_seconds
        proxied = not urllib.request.proxy_bypass(parsed.host or "")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=urllib.request.getproxies().get(parsed.scheme) if proxied else None,
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=idle_seconds),
        )

    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: Body = None
    ) -> "HttpResponse":
        """`target` is a path and query, already encoded. A redirect is the caller's to follow or not."""
        try:
            response = await self._session.request(
                method,
                URL(self.url + target, encoded=True),
                headers=headers,
                data=timed(body, self._idle_seconds),
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "strerror", None) or _describe(error)
            raise TransportError(
                f"Spillway cannot reach its upstream, {self.url}: {cause}", sent=False
            ) from error
        except CONNECTION_ERRORS as error:
            raise TransportError(
                f"Spillway's upstream, {self.url}, gave no answer: {_describe(error)}"
            ) from error
        return HttpResponse(response, self._idle_seconds)

    async def close(self) -> None:
        await self._session.close()


class HttpResponse:
    def __init__(self, response: aiohttp.ClientResponse, idle_seconds: float) -> None:
        self._response, self._idle_seconds = response, idle_seconds
        self.status = response.status
        self.headers = response.headers
        self._waiting_since: float | None = None
        self._watch: asyncio.TimerHandle | None = None
        # aiohttp would set a new timer for every event. This one looks at the clock when it fires.
        if response.connection and response.connection.protocol:
            response.connection.protocol.read_timeout = None
            self._watch_for_silence()

    @property
    def url(self) -> str:
        return shown(self._response.url)

    @property
    def ended(self) -> bool:
        return self._response.content.is_eof()

    async def read(self) -> bytes:
        self._waiting_since = time.monotonic()
        try:
            return await self._response.content.readany()
        except CONNECTION_ERRORS as error:
            # aiohttp raises ahead of what arrived before the break, and has no public way to get at that.
            if rest := b"".join(self._response.content._buffer):
                self._response.content._buffer.clear()
                return rest
            raise TransportError(f"The upstream's response broke off: {_describe(error)}") from error
        finally:
            self._waiting_since = None

    async def accumulate(self, seconds: float) -> None:
        content = self._response.content
        if not content.exception():
            # A break is for `read` to report.
            with suppress(*CONNECTION_ERRORS):
                async with asyncio.timeout(seconds):
                    await content.wait_eof()

    async def close(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._response.release()

    def _watch_for_silence(self) -> None:
        silent = time.monotonic() - self._waiting_since if self._waiting_since else 0
        if (left := self._idle_seconds - silent) > 0:
            self._watch = asyncio.get_running_loop().call_later(left, self._watch_for_silence)
        else:
            self._response.content.set_exception(TimeoutError())


class CallerTransport:
    """The upstream, as one request's caller: every call carries that caller's headers."""

    def __init__(
        self, upstream: Upstream, target: str, headers: CIMultiDict[str], original: bytes | None
    ) -> None:
        self._upstream, self._target, self._headers, self._original = upstream, target, headers, original

    async def post(self, body: bytes, purpose: Purpose) -> HttpResponse:
        headers = self._headers
        if purpose == "summary" or (body is not self._original and "idempotency-key" in headers):
            headers = headers.copy()
            # The key names the caller's own request, and would get its answer replayed.
            headers.popall("idempotency-key", None)
            headers.update(SUMMARY_HEADERS if purpose == "summary" else {})
        return await self._upstream.request("POST", self._target, headers, body)

    async def limits(self, model: str) -> ModelLimits:
        return await self._upstream.limits.get(model, self._fetch_model)

    async def _fetch_model(self, model: str) -> tuple[int, bytes]:
        response = await self._upstream.request("GET", f"/v1/models/{quote(model, safe='')}", self._headers)
        try:
            return response.status, await read_body(response)
        finally:
            await response.close()


def _describe(error: Exception) -> str:
    # The text of a response error repeats the request's URL, whose query is the caller's.
    return "it timed out" if isinstance(error, TimeoutError) else type(error).__name__
