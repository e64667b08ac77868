"""Which headers cross the gateway: all that do not describe one hop."""

from collections.abc import Mapping

from multidict import CIMultiDict

HOP_BY_HOP = (
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
)
# Bodies are decompressed on arrival, in both directions, so these no longer describe them.
ENCODING = ("content-length", "content-encoding")
NOT_UP = frozenset((*HOP_BY_HOP, *ENCODING, "host", "expect", "accept-encoding"))
NOT_DOWN = frozenset((*HOP_BY_HOP, *ENCODING))


def upward(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return _without(headers, NOT_UP)


def downward(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return _without(headers, NOT_DOWN)


def _without(headers: Mapping[str, str], dropped: frozenset[str]) -> CIMultiDict[str]:
    named = headers.get("connection", "").lower().replace(" ", "").split(",")
    return CIMultiDict(
        [
            (name, value)
            for name, value in headers.items()
            if (lower := name.lower()) not in dropped
            and lower not in named
            and not lower.startswith("spillway-")
        ]
    )
