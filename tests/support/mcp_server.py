"""A real MCP server, run as a program: on stdio or, given a port, on streamable HTTP."""

import asyncio
import base64
import os
import sys
from contextlib import asynccontextmanager

STDIO = {"command": sys.executable, "args": [__file__]}
"""As `McpServer` and `spillway.toml` take it."""
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
NAMES = ["pid", "add", "env", "header", "wait", "die", "fail", "media", "structured", "files/read.all"]


@asynccontextmanager
async def http_server(port=0, *flags):
    """The URL of a running server. With `--sessions` it speaks only the protocol of 2025."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, __file__, str(port), *flags, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield f"http://127.0.0.1:{int(await process.stdout.readline())}/mcp"
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def list_tools(context, params):
    from mcp import types

    start = int(params.cursor) if params and params.cursor else 0
    schema = {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    tools = [
        types.Tool(name=name, description=name, input_schema=schema if name == "add" else {"type": "object"})
        for name in NAMES[start : start + 3]
    ]
    return types.ListToolsResult(tools=tools, next_cursor=str(start + 3) if start + 3 < len(NAMES) else None)


async def call_tool(context, params):
    from mcp import types

    given, result = params.arguments or {}, {}
    match params.name:
        case "add":
            text = given["a"] + given["b"]
        case "pid":
            text = os.getpid()
        case "env":
            text = "\n".join(f"{name}={value}" for name, value in os.environ.items())
        case "header":
            text = context.request.headers.get(given["name"])
        case "wait":
            text = await asyncio.sleep(given["seconds"], "waited")
        case "die":
            with open(given["log"], "a") as log:
                log.write("ran\n")
            os._exit(1)
        case "fail":
            text, result = "no such row", {"isError": True}
        case "structured":
            text, result = given["text"], {"structuredContent": {"rows": [1, 2]}}
        case "media":
            text, result = "", {"content": media()}
        case _:
            text = params.name
    return types.CallToolResult.model_validate({"content": [{"type": "text", "text": str(text)}], **result})


def media():
    png, pdf, wav = (base64.b64encode(data).decode() for data in (PNG, b"%PDF-1.7 x", b"RIFF\0\0\0\0WAVE"))
    return [
        {"type": "image", "data": png, "mimeType": "image/jpeg"},
        {"type": "audio", "data": wav, "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "alpha"}},
        {"type": "resource", "resource": {"uri": "file:///b.pdf", "blob": pdf}},
        {"type": "resource_link", "uri": "file:///c.txt", "name": "c"},
    ]


def with_sessions_only(app):
    from starlette.responses import Response

    async def older(scope, receive, send):
        version = dict(scope.get("headers", ())).get(b"mcp-protocol-version", b"")
        await (Response(status_code=400) if version > b"2026" else app)(scope, receive, send)

    return older


async def main(port=None, *flags):
    import socket

    import uvicorn
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    if port is None:
        async with stdio_server() as streams:
            return await server.run(*streams, server.create_initialization_options())
    listener, app = socket.create_server(("127.0.0.1", int(port))), server.streamable_http_app()
    print(listener.getsockname()[1], flush=True)
    config = uvicorn.Config(with_sessions_only(app) if "--sessions" in flags else app, log_level="error")
    return await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
