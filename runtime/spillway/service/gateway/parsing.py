"""Reading a client's request as far as the driver needs it, and no further."""

from collections.abc import Mapping

from msgspec import DecodeError, Raw, json

from spillway.context.message import Message, as_blocks
from spillway.context.turns import give_way
from spillway.send.request import Fields, Request
from spillway.settings import Recovery

OUTPUT_HEADER = "spillway-max-output-tokens"

_object = json.Decoder(dict[str, Raw]).decode
_array = json.Decoder(list[Raw]).decode
_string = json.Decoder(str).decode
_integer = json.Decoder(int).decode


class BadHeader(Exception):
    pass


def parse(body: bytes, headers: Mapping[str, str], settings: Recovery) -> Request | None:
    """None for a body that is not a Messages request. It is for the provider to say what is wrong."""
    output_limit = _output_limit(headers, settings)
    try:
        values = _object(body)
        give_way(len(body))
        history = list(map(Message, _array(values.pop("messages"))))
        max_tokens = _integer(values["max_tokens"]) if "max_tokens" in values else 0
        fields = Fields(values)
        model = _string(values["model"])
        held_elsewhere = _is_held_elsewhere(fields)
        managed = _is_managed_by_client(fields, headers)
    except (DecodeError, KeyError, UnicodeDecodeError, RecursionError):
        return None
    if not history or max_tokens < 0:
        return None
    return Request(
        model=model,
        max_tokens=max_tokens,
        fields=fields,
        history=history,
        original=body,
        rewritable=not held_elsewhere,
        proactive=not held_elsewhere and not managed,
        recovers_output=settings.runs("output") and not held_elsewhere and (output_limit or 0) > max_tokens,
        output_limit=output_limit,
    )


def is_threaded(request: Request) -> bool:
    return bool(request.fields.object("thread"))


def _is_held_elsewhere(fields: Fields) -> bool:
    """The provider compares such a request with state of its own, so it must arrive as it was written."""
    return bool(
        fields.object("thread") or fields.object("compaction") or fields.object("resumption").get("token")
    )


def _is_managed_by_client(fields: Fields, headers: Mapping[str, str]) -> bool:
    compacting = (
        "x-claude-code-compaction" in headers or headers.get("x-claude-code-request-class") == "compaction"
    )
    edits = as_blocks(fields.object("context_management").get("edits"))
    # Claude Code puts an edit that keeps everything on every request.
    return compacting or any(edit.get("keep") != "all" for edit in edits)


def _output_limit(headers: Mapping[str, str], settings: Recovery) -> int | None:
    value = headers.get(OUTPUT_HEADER)
    if value is None:
        return settings.max_output_tokens
    if not (value.isascii() and value.isdigit() and len(value) < 10 and int(value)):
        raise BadHeader(f"The {OUTPUT_HEADER} header must be a whole number of tokens, from 1 to 999999999.")
    return int(value)
