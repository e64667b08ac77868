"""A real OTLP receiver on loopback, over HTTP or gRPC.

with OtlpReceiver("grpc") as receiver:
    ...  # export with receiver.environment set, then flush
    [root] = receiver.named("spillway.send")
"""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

PROTOCOLS = ("http/protobuf", "grpc")


@dataclass
class ReceivedSpan:
    name: str
    kind: str
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    failed: bool
    attributes: dict
    events: list[tuple[str, dict]]
    resource: dict


class OtlpReceiver(ExitStack):
    def __init__(self, protocol="http/protobuf"):
        super().__init__()
        self.spans = []
        self.raw = b""
        """Everything received, for proving that some text is nowhere in it."""
        self._arrival = threading.Condition()
        port = self._serve_grpc() if protocol == "grpc" else self._serve_http()
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def wait_for(self, name, count=1):
        """Blocks, so from a coroutine use `asyncio.to_thread`."""
        with self._arrival:
            arrived = self._arrival.wait_for(lambda: len(self.named(name)) >= count, timeout=60)
        assert arrived, f"{len(self.named(name))} of {count} {name} spans arrived"
        return self.named(name)

    def _receive(self, request):
        with self._arrival:
            self.raw += request.SerializeToString()
            for batch in request.resource_spans:
                for scope in batch.scope_spans:
                    self.spans.extend(_plain(span, batch.resource) for span in scope.spans)
            self._arrival.notify_all()
        return ExportTraceServiceResponse()

    def _serve_http(self):
        receive = self._receive

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                if self.path != "/v1/traces":
                    self.send_error(404)
                    return
                if self.headers["content-encoding"] == "gzip":
                    body = gzip.decompress(body)
                receive(ExportTraceServiceRequest.FromString(body))
                self.send_response(200)
                self.send_header("content-type", "application/x-protobuf")
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        return server.server_port

    def _serve_grpc(self):
        import grpc
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

        receive = self._receive

        class Servicer(service.TraceServiceServicer):
            def Export(self, request, context):
                return receive(request)

        server = grpc.server(self.enter_context(ThreadPoolExecutor(1)))
        service.add_TraceServiceServicer_to_server(Servicer(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.callback(lambda: server.stop(None).wait())
        return port


def _plain(span, resource):
    return ReceivedSpan(
        name=span.name,
        kind=Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        failed=span.status.code == Status.STATUS_CODE_ERROR,
        attributes=_attributes(span),
        events=[(event.name, _attributes(event)) for event in span.events],
        resource=_attributes(resource),
    )


def _attributes(owner):
    return {pair.key: _value(pair.value) for pair in owner.attributes}


def _value(value):
    field = value.WhichOneof("value")
    if field == "array_value":
        return [_value(item) for item in value.array_value.values]
    return getattr(value, field)
