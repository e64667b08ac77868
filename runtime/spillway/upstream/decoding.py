"""Decoding the provider's JSON. A reply that has been paid for is not thrown away for half a character."""

import re
from collections.abc import Callable
from typing import TypeVar

from msgspec import DecodeError

T = TypeVar("T")

_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def decode(decoder: Callable[[bytes], T], data: bytes) -> T:
    """JSON allows a lone surrogate, but no text can hold one, so it reads as the replacement character."""
    try:
        return decoder(data)
    except DecodeError:
        return decoder(_ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data))
