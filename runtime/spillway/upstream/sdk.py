"""The agent loop's transport: any async client of the Anthropic SDK, with its credentials and address.

The SDK builds, signs and sends each request. It neither retries nor parses, and makes no span for a raw call.
"""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import quote
from weakref import WeakKeyDictionary

from msgspec import json

from spillway.upstream.limits import UNPUBLISHED, LimitsCache, ModelLimits
from spillway.upstream.sdk_failures import describe, response_for
from spillway.upstream.transport import SUMMARY_HEADERS, Purpose, Response, TransportError, read_body, shown

if TYPE_CHECKING:
    import httpx2

AWS_EVENT_STREAM = "application/vnd.amazon.eventstream"

_limits: WeakKeyDictionary[Any, LimitsCache] = WeakKeyDictionary()


def added_headers(client: Any, betas: Sequence[str]) -> dict[str, str]:
    headers = {"Accept-Encoding": "identity"}
    if betas:
        own = [v for k, v in client.default_headers.items() if k.lower() == "anthropic-beta" and v]
        headers["anthropic-beta"] = ",".join(dict.fromkeys([*own, *betas]))
    return headers


class SdkTransport:
    def __init__(self, client: Any, betas: Sequence[str] = ()) -> None:
        import anthropic
        import httpx2

        if not inspect.iscoroutinefunction(getattr(client, "post", None)):
            raise TypeError(f"client must be async, as AsyncAnthropic is, not {type(client).__name__}")
        self._client = client
        # Bedrock and Vertex move the model into the path, and middleware expects to see the fields.
        self._takes_bytes = not client.middleware and not isinstance(
            client, anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
        )
        self._publishes_limits = isinstance(client, anthropic.AsyncAnthropic) and not isinstance(
            client, anthropic.AsyncAnthropicFoundry
        )
        self._headers = added_headers(client, betas)
        # On aiohttp the SDK ignores its write timeout, and would wait for ever on a body that is not read.
        timeout = httpx2.Timeout(client.timeout)
        waits = [wait for wait in (timeout.connect, timeout.write, timeout.read) if wait is not None]
        self._seconds_to_answer = sum(waits) if len(waits) == 3 else None

    async def post(self, body: bytes, purpose: Purpose) -> Response:
        headers = self._headers | SUMMARY_HEADERS if purpose == "summary" else self._headers
        payload = {"content": body} if self._takes_bytes else {"body": json.decode(body)}
        try:
            async with asyncio.timeout(self._seconds_to_answer):
                return await self._request(self._client.post, "/v1/messages", headers, **payload)
        except TimeoutError as error:
            raise TransportError("The upstream gave no answer: it timed out") from error

    async def limits(self, model: str) -> ModelLimits:
        if not self._publishes_limits:
            return UNPUBLISHED
        if self._client not in _limits:
            _limits[self._client] = LimitsCache()
        return await _limits[self._client].get(model, self._fetch_model)

    async def _fetch_model(self, model: str) -> tuple[int, bytes]:
        response = await self._request(self._client.get, f"/v1/models/{quote(model, safe='')}", self._headers)
        try:
            return response.status, await read_body(response)
        finally:
            await response.close()

    async def _request(self, method: Any, path: str, headers: Mapping[str, str], **payload: Any) -> Response:
        import httpx2

        options = {"headers": headers, "max_retries": 0, "follow_redirects": False}
        try:
            response = await method(path, cast_to=httpx2.Response, stream=True, options=options, **payload)
        except Exception as error:
            return response_for(error)
        return SdkResponse(response)


class SdkResponse:
    def __init__(self, response: "httpx2.Response") -> None:
        self._response = response
        self.status = response.status_code
        self.headers = response.headers
        self.ended = False
        # `aiter_bytes` adds two generators and a decoder to every chunk, for nothing unless it is encoded.
        plain = "content-encoding" not in self.headers and not response.is_stream_consumed
        body: Any = response.stream if plain else response.aiter_bytes()
        self._chunks: AsyncGenerator[bytes] = aiter(body)
        if self.headers.get("content-type", "").startswith(AWS_EVENT_STREAM):
            self.headers["content-type"] = "text/event-stream"
            self._chunks = _from_bedrock(self._chunks)

    @property
    def url(self) -> str:
        return shown(self._response.url)

    async def read(self) -> bytes:
        try:
            while not (chunk := await anext(self._chunks)):
                pass
        except StopAsyncIteration:
            self.ended = True
            return b""
        except Exception as error:
            raise TransportError(f"The upstream's response broke off: {describe(error)}") from error
        return chunk

    async def accumulate(self, seconds: float) -> None:
        pass

    async def close(self) -> None:
        try:
            await self._chunks.aclose()
        finally:
            await self._response.aclose()


async def _from_bedrock(chunks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    # The module needs botocore, which is optional and slow to load.
    bedrock = await asyncio.to_thread(import_module, "spillway.upstream.bedrock")
    translator = bedrock.Translator()
    async for chunk in chunks:
        yield translator.feed(chunk)
