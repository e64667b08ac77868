"""The bodies of responses that are not the upstream's bytes as they came."""

from typing import Any

from msgspec import DecodeError, json

from spillway.send.attempt import Attempt
from spillway.send.driver import Step
from spillway.service.errors import envelope
from spillway.upstream.sse import frame

ERROR_TYPES = {
    400: "invalid_request_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def spliced_usage(step: Step) -> dict[str, Any]:
    """The last attempt's input, which clients read as their context's size, and all the output kept."""
    return {
        **step.attempt.reply.usage,
        "output_tokens": step.output.kept_tokens + step.attempt.usage.tokens.output,
    }


def spliced_message(step: Step) -> bytes:
    return json.encode(
        {**step.attempt.reply.message, "content": step.content(), "usage": spliced_usage(step)}
    )


def error_event(attempt: Attempt, message: str) -> bytes:
    """The provider's error for a stream that is already under way, in its own envelope if it has one."""
    try:
        data = None if attempt.broke else json.decode(attempt.body)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        data = None
    if isinstance(data, dict) and (attempt.streamed or "error" in data):
        return frame(data, "error")
    return frame(envelope(ERROR_TYPES.get(attempt.status or 0, "api_error"), message))


def thread_refusal(message: str) -> dict[str, Any]:
    """A thread's history is with the provider, out of reach. This code makes the SDK resend it whole."""
    return envelope("invalid_request_error", message, details={"error_code": "thread_unsupported_request"})
