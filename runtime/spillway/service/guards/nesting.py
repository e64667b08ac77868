"""The limit on how deeply JSON may nest. Parsers recurse, so depth is measured here without one."""

import asyncio
from array import array
from itertools import accumulate

from spillway.service.errors import Refusal
from spillway_telemetry.records import Refused

DEEPEST = 256
SLICE = 2**16

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_IRRELEVANT = bytes(set(range(256)) - set(b'[{]}"'))


async def check_nesting(body: bytes) -> None:
    """Works a slice at a time, and lets other requests run in between."""
    depth, in_string, escape = 0, 0, b""
    for start in range(0, len(body), SLICE):
        if start:
            await asyncio.sleep(0)
        text = (escape + body[start : start + SLICE]).replace(b"\\\\", b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.replace(b'\\"', b"").translate(_STEPS, _IRRELEVANT).split(b'"')
        depths = list(accumulate(array("b", b"".join(parts[in_string::2])), initial=depth))
        if max(depths) > DEEPEST:
            message = f"The body's JSON is nested deeper than Spillway's limit of {DEEPEST} levels."
            raise Refusal(400, message, Refused("nesting"))
        depth, in_string = depths[-1], (in_string + len(parts) - 1) % 2
