"""Spillway's own errors, in the Messages API's envelope so that every client can read them."""

from typing import Any

from aiohttp import web
from msgspec import json


def envelope(kind: str, message: str, **extra: Any) -> dict[str, Any]:
    return {"type": "error", "error": {"type": kind, "message": message, **extra}}


def error_response(status: int, kind: str, message: str, **extra: Any) -> web.Response:
    body = json.encode(envelope(kind, message, **extra))
    return web.Response(status=status, body=body, content_type="application/json")
