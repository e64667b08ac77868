"""OTLP over HTTP, with a quicker encoding of Spillway's own spans.

The SDK builds and copies two messages for every attribute, which costs more than making the span did.
Most attributes repeat from one span to the next, so their bytes are kept.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult

from spillway_telemetry.names import LONGEST_NAME
from spillway_telemetry.spans import SCOPE

_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}
_LOCAL_PARENT = SpanFlags.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE_PARENT = _LOCAL_PARENT | SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK


class HttpExporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        body = encode(spans)
        if self._shutdown or len(body) > self._max_request_size:
            # The SDK refuses it, and logs why.
            return super().export(spans)
        # It has no public way to send bytes.
        return SpanExportResult.SUCCESS if self._client.export(body).success else SpanExportResult.FAILURE


def encode(spans: Sequence[ReadableSpan]) -> bytes:
    groups: dict[tuple[int, int], list[ReadableSpan]] = {}
    for span in spans:
        groups.setdefault((id(span.resource), id(span.instrumentation_scope)), []).append(span)
    # Messages that follow one another read as one.
    with suppress(KeyError, TypeError, ValueError):
        return b"".join(map(_group, groups.values()))
    # A value that is out of range, or of a type that only an application's span processor would add.
    return bytes(encode_spans(spans).SerializeToString())


def _group(spans: list[ReadableSpan]) -> bytes:
    scope = spans[0].instrumentation_scope
    by_sdk = 1 if scope and scope.name == SCOPE else len(spans)
    request = encode_spans(spans[:by_sdk])
    encoded = request.resource_spans[0].scope_spans[0].spans
    for span in spans[by_sdk:]:
        if span.events or span.links or span.dropped_events or span.status.description:
            encoded.extend(encode_spans([span]).resource_spans[0].scope_spans[0].spans)
        else:
            _fill(encoded.add(), span)
    return bytes(request.SerializeToString())


def _fill(message: Span, span: Any) -> None:
    context, parent = span.context, span.parent
    message.trace_id, message.span_id = context.trace_id.to_bytes(16), context.span_id.to_bytes(8)
    if parent:
        message.parent_span_id = parent.span_id.to_bytes(8)
    if context.trace_state:
        message.trace_state = context.trace_state.to_header()
    message.flags = _REMOTE_PARENT if parent and parent.is_remote else _LOCAL_PARENT
    # OTLP numbers the kinds from 1.
    message.name, message.kind = span.name, span.kind.value + 1
    message.start_time_unix_nano, message.end_time_unix_nano = span.start_time, span.end_time
    message.status.code = span.status.status_code.value
    message.dropped_attributes_count = span.dropped_attributes
    attributes = [
        _attribute(key, value) if type(value) is str and len(value) > LONGEST_NAME else _kept(key, value)
        for key, value in span.attributes.copy().items()
    ]
    message.MergeFromString(b"".join(attributes))


def _attribute(key: str, value: Any) -> bytes:
    """A span that has nothing but this attribute."""
    span = Span()
    held = span.attributes.add(key=key).value
    if type(value) is tuple:
        held.array_value.SetInParent()
        for item in value:
            setattr(held.array_value.values.add(), _FIELDS[type(item)], item)
    else:
        setattr(held, _FIELDS[type(value)], value)
    return bytes(span.SerializeToString())


_kept = lru_cache(1024, typed=True)(_attribute)
