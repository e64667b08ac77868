"""What the driver needs from a connection to the provider."""

from collections.abc import Mapping
from typing import Literal, Protocol

from yarl import URL

from spillway.upstream.limits import ModelLimits

Purpose = Literal["step", "summary"]

SUMMARY_HEADERS = {"spillway-purpose": "summary"}
LARGEST_BODY = 256 * 2**20


class TransportError(OSError):
    """The connection failed. The message names the cause and holds no credential."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent
        """The provider may have received the request, and so may bill it."""


class Response(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """Blind to case."""

    @property
    def url(self) -> str:
        """Where the request went, as `shown` gives it."""

    @property
    def ended(self) -> bool:
        """The whole body is known to have arrived."""

    async def read(self) -> bytes:
        """The next piece of the body, and nothing at its end. Raises `TransportError`."""

    async def accumulate(self, seconds: float) -> None:
        """May let the body pile up unread for this long, but never past its end."""

    async def close(self) -> None: ...


class Transport(Protocol):
    async def post(self, body: bytes, purpose: Purpose) -> Response:
        """One Messages request, with no retry. Raises `TransportError`, but not for an error status."""

    async def limits(self, model: str) -> ModelLimits: ...


def shown(url: object) -> str:
    """Without the parts that can hold a credential."""
    return str(URL(str(url)).with_user(None).with_query(None))


async def read_body(response: Response) -> bytes:
    pieces, size = [], 0
    while piece := await response.read():
        pieces.append(piece)
        if (size := size + len(piece)) > LARGEST_BODY:
            raise TransportError(f"The upstream's response is larger than {LARGEST_BODY} bytes")
    return b"".join(pieces)
