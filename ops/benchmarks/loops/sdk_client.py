"""The SDK's client as it ships or, given the argument `aiohttp`, on its faster backend."""

import sys

from anthropic import AsyncAnthropic, DefaultAioHttpClient

client = AsyncAnthropic(http_client=DefaultAioHttpClient() if "aiohttp" in sys.argv else None)
