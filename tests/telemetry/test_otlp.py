import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spillway_telemetry.otlp import encode
from spillway_telemetry.spans import SCOPE, Spans
from tests.telemetry.sends import healthy, play, rescued, surfaced

CALLER = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "one=1,two=2"}


def recording(**options):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False, **options)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def assert_encoded_as_by_the_sdk(spans):
    def flat(request):
        return [(each.resource, scoped) for each in request.resource_spans for scoped in each.scope_spans]

    assert flat(ExportTraceServiceRequest.FromString(encode(spans))) == flat(encode_spans(spans))


@pytest.mark.parametrize("limits", [SpanLimits(), SpanLimits(max_attributes=3, max_events=0)])
def test_sends_are_encoded_as_the_sdk_would(limits):
    provider, exporter = recording(span_limits=limits)
    for records in (healthy, rescued, surfaced):
        for caller in ({}, CALLER):
            play(Spans(provider), records(), **caller)
            provider.get_tracer("application").start_span("its own", attributes={"map": {"a": 1}}).end()
    assert len(exporter.get_finished_spans()) > 18
    assert_encoded_as_by_the_sdk(exporter.get_finished_spans())


@pytest.mark.parametrize(
    "values",
    [
        [1, True, 1.0, 0, False, 0.0, "", "1", -1, "é" * 1000, [], ["a", "b"], [1, 2]],
        [1, 2**70],
        [1, "\ud800"],
        [1, None],
        [1, {"a": 1}],
    ],
)
def test_values_keep_their_types_and_a_bad_one_loses_no_span(values):
    provider, exporter = recording()
    for value in values * 2:
        provider.get_tracer(SCOPE).start_span("span", attributes={"key": value, "other": 1}).end()
    assert_encoded_as_by_the_sdk(exporter.get_finished_spans())
