"""Loopback stand-ins for Bedrock, Vertex and Foundry, in front of the simulator.

Each checks its cloud's path, credential and body, and answers in its cloud's framing and error shapes.
"""

import base64
import json
import re
import struct
import zlib
from contextlib import asynccontextmanager

import aiohttp
import anthropic
from aiohttp import web
from aiohttp.test_utils import TestServer
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from spillway.config import load_config
from spillway.service.app import running

KEY = "dummy-cloud-key"
AWS = Credentials("AKIDDUMMY", "dummy-secret")
REGION, PROJECT = "us-east-1", "dummy-project"
MODELS = {
    "bedrock": "us.anthropic.claude-sonnet-5-6-v1:0",
    "vertex": "claude-sonnet-5-6@20261201",
    "foundry": "my-deployment",
}
CLOUDS = list(MODELS)
AWS_EXCEPTIONS = {400: "Validation", 403: "AccessDenied", 429: "Throttling", 529: "ServiceUnavailable"}
IN_STREAM = {"overloaded_error": 529, "rate_limit_error": 429, "invalid_request_error": 400}


def aws_frame(headers, payload):
    """One message of `application/vnd.amazon.eventstream`, with string headers."""
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return message + struct.pack(">I", zlib.crc32(message))


def aws_event(data):
    event = json.loads(data)
    if event["type"] == "error":
        name = AWS_EXCEPTIONS.get(IN_STREAM.get(event["error"]["type"]), "InternalServer")
        headers = {":message-type": "exception", ":exception-type": f"{name[0].lower()}{name[1:]}Exception"}
        return aws_frame(headers, json.dumps({"message": event["error"]["message"]}).encode())
    headers = {":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}
    return aws_frame(headers, json.dumps({"bytes": base64.b64encode(data).decode(), "p": "abcd"}).encode())


class Cloud:
    def __init__(self, kind, simulator_url, http):
        self.kind, self.model, self.url = kind, MODELS[kind], None
        self.seen = []
        """The path, headers and body of each request."""
        self._simulator_url, self._http = simulator_url, http

    @property
    def provider(self):
        """As `spillway.toml` would give it, with the key in `CLOUD_KEY`."""
        extra = {"bedrock": {"region": REGION}, "vertex": {"region": REGION, "project": PROJECT}}
        return {"kind": self.kind, "base_url": self.url, "key_env": "CLOUD_KEY", **extra.get(self.kind, {})}

    def client(self, key=None, **options):
        """Credentials are always explicit, so that no SDK looks for a metadata server."""
        options = {"base_url": self.url, **options}
        if self.kind == "bedrock":
            secret = key or AWS.secret_key
            return anthropic.AsyncAnthropicBedrock(secret, AWS.access_key, REGION, **options)
        if self.kind == "vertex":
            return anthropic.AsyncAnthropicVertex(
                region=REGION, project_id=PROJECT, access_token=key or KEY, **options
            )
        return anthropic.AsyncAnthropicFoundry(api_key=key or KEY, **options)

    async def handle(self, request):
        raw = await request.content.read()
        self.seen.append((request.path, request.headers, raw))
        if not self._authorised(request, raw):
            return self._error(403 if self.kind == "bedrock" else 401, "The credential is not valid.")
        if (body := self._messages_request(request, json.loads(raw or b"{}"))) is None:
            return self._error(404, "No such route, or a body that does not suit it.")
        headers = {"x-api-key": KEY, "spillway-purpose": request.headers.get("spillway-purpose", "step")}
        async with self._http.post(f"{self._simulator_url}/v1/messages", json=body, headers=headers) as reply:
            if reply.status != 200:
                return self._model_error(reply.status, await reply.json())
            if not body.get("stream"):
                return web.json_response(await reply.json())
            return await self._stream(request, reply)

    def _authorised(self, request, raw):
        given = request.headers.get("authorization", "")
        if self.kind == "foundry":
            return request.headers.get("x-api-key") == KEY
        if not (signed := re.search(r"SignedHeaders=(\S+), Signature=(\w+)", given)):
            return given == f"Bearer {KEY}"
        headers = {name: request.headers[name] for name in signed[1].split(";")}
        expected = AWSRequest("POST", f"http://{request.host}{request.raw_path}", headers, raw)
        expected.context["timestamp"] = request.headers["x-amz-date"]
        signer = SigV4Auth(AWS, "bedrock", REGION)
        text = signer.string_to_sign(expected, signer.canonical_request(expected))
        return signer.signature(text, expected) == signed[2]

    def _messages_request(self, request, body):
        if self.kind == "foundry":
            return body if request.path == "/anthropic/v1/messages" else None
        if "model" in body or not body.pop("anthropic_version", None):
            return None
        if self.kind == "vertex":
            prefix = f"/v1/projects/{PROJECT}/locations/{REGION}/publishers/anthropic/models/"
            verb = "streamRawPredict" if body.get("stream") else "rawPredict"
            match = re.fullmatch(f"{prefix}(.+):{verb}", request.path)
            return match and {**body, "model": match[1]}
        match = re.fullmatch(r"/model/(.+)/invoke(-with-response-stream)?", request.path)
        if not match or "stream" in body:
            return None
        body.pop("anthropic_beta", None)
        return {**body, "model": match[1], "stream": bool(match[2])}

    def _model_error(self, status, body):
        message = body["error"]["message"]
        if self.kind != "bedrock":
            return self._error(status, message) if status == 429 else web.json_response(body, status=status)
        overflow = message.startswith("prompt is too long")
        return self._error(status, "Input is too long for requested model." if overflow else message)

    def _error(self, status, message):
        if self.kind == "bedrock":
            headers = {"x-amzn-errortype": AWS_EXCEPTIONS.get(status, "InternalServer") + "Exception"}
            status = 503 if status == 529 else status
            return web.json_response({"message": message}, status=status, headers=headers)
        if self.kind == "vertex":
            name = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}[status]
            error = {"code": status, "message": message, "status": name}
            return web.json_response([{"error": error}], status=status)
        code = "RateLimitReached" if status == 429 else str(status)
        return web.json_response({"error": {"code": code, "message": message}}, status=status)

    async def _stream(self, request, reply):
        framing = "application/vnd.amazon.eventstream" if self.kind == "bedrock" else "text/event-stream"
        response = web.StreamResponse(headers={"content-type": framing})
        await response.prepare(request)
        async for line in reply.content:
            if self.kind != "bedrock":
                await response.write(line)
            elif line.startswith(b"data: ") and b'"ping"' not in line[:24]:
                frame = aws_event(line[6:].strip())
                await response.write(frame[:20])
                await response.write(frame[20:])
        return response


@asynccontextmanager
async def serving(handler):
    """The URL of a loopback server that gives every request to `handler`."""
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with TestServer(app) as server:
        yield str(server.make_url("")).rstrip("/")


@asynccontextmanager
async def cloud(kind, simulator):
    async with simulator.serve() as simulator_url, aiohttp.ClientSession() as http:
        stand_in = Cloud(kind, simulator_url, http)
        async with serving(stand_in.handle) as url:
            stand_in.url = url + {"bedrock": "", "vertex": "/v1", "foundry": "/anthropic"}[kind]
            yield stand_in


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


async def configured_send(directory, upstream, **agent):
    """The result of one send, from a service whose `spillway.toml` defines this agent."""
    path = directory / "spillway.toml"
    path.write_text(f"agents.worker = {_toml(agent)}")
    config = load_config(path, {"port": 0, "store": ":memory:", "upstream": upstream})
    async with running(config, []) as url, aiohttp.ClientSession(url, raise_for_status=True) as http:
        created = await (await http.post("/conversations", json={"agent": "worker"})).json()
        sent = await http.post(f"/conversations/{created['id']}/sends", json={"content": "Fix the build."})
        return await sent.json()
