"""The manual's examples run, its commands exist and its links lead somewhere."""

import asyncio
import os
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from spillway.cli import main
from spillway.config import parse_config
from tests.support import mcp_server, needs
from tests.support.rig import KEY, rig

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
REPLY = "This is a simulated reply."
RUNNER = """
import ast, asyncio, sys
code = compile(sys.argv[1], "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
running = eval(code, {"__name__": "__main__"})
if running:
    asyncio.run(running)
"""


def blocks(language):
    for name, page in PAGES.items():
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        ):
            yield pytest.param(code, id=f"{name}-{number}")


async def run(*command, cwd, **env):
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env={**os.environ, **env},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0 and "Traceback" not in output, output
    return output


@pytest.mark.parametrize("code", list(blocks("python")))
async def test_a_python_example_runs(code, tmp_path):
    shutil.copy(mcp_server.__file__, tmp_path / "files_server.py")
    (tmp_path / "test_build.py").write_text("def test_build():\n    assert 1 + 1 == 2\n")
    async with rig() as r:
        output = await run(
            *(sys.executable, "-c", RUNNER, code.replace("http://127.0.0.1:8787", r.url)),
            cwd=tmp_path,
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=r.upstream,
            SPILLWAY_TOKEN="unused",
        )
    assert "print(" not in code or REPLY in output
    assert ".send(" not in code or r.steps


async def test_the_curl_example_holds_a_conversation(tmp_path, monkeypatch):
    [script] = [block.values[0] for block in blocks("sh") if block.id.startswith("conversations.md")]
    needs.program("curl"), needs.program("jq")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    async with rig() as r:
        assert REPLY in await run("sh", "-ec", script.replace("localhost:8787", r.url), cwd=tmp_path)


@pytest.mark.parametrize("text", list(blocks("toml")))
def test_a_settings_example_is_valid(text):
    assert parse_config(tomllib.loads(text)) != parse_config({})


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_their_flags_exist(name):
    for command, rest in re.findall(
        r"(?:^|`|\$ )spillway ([a-z]+)([^`\n#|]*)", PAGES[name].read_text(), re.M
    ):
        known = {flag for parameter in main.commands[command].params for flag in parameter.opts}
        assert {word.strip("[]") for word in shlex.split(rest.rstrip("\\")) if word.startswith("--")} <= known


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("code", [b for b in blocks("python") if b.id in ("README.md-0", "library.md-0")])
async def test_a_first_example_says_why_it_failed_and_nothing_else(code, tmp_path):
    async with rig() as r:
        output = await run(
            sys.executable,
            "-c",
            code,
            cwd=tmp_path,
            ANTHROPIC_API_KEY=KEY,
            ANTHROPIC_BASE_URL=f"{r.upstream}/v1",
        )
    [line] = output.splitlines()
    assert line.startswith("failed") and f"{r.upstream}/v1/v1/messages" in line
