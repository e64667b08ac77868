import asyncio
import socket
import sys

import aiohttp
import anthropic
import pytest
from click.testing import CliRunner

from spillway.cli.simulate import simulate
from tests.simulator.talk import ask, user, words


async def test_a_simulator_in_another_process_is_scripted_over_http():
    program = "from spillway.cli.simulate import simulate; simulate()"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, "--port=0", "--window=100", stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().split()[-1]
        client = anthropic.AsyncAnthropic(base_url=url, api_key="dummy", max_retries=0)
        async with client, aiohttp.ClientSession(url) as http:
            assert (await http.post("/simulator/script", json={"steps": [{"kind": "?"}]})).status == 400
            await http.post(
                "/simulator/script", json={"steps": [{"kind": "http", "status": 529}, {"content": "Hi"}]}
            )
            with pytest.raises(anthropic.BadRequestError, match="> 100 maximum"):
                await ask(client, user(words(100)))
            with pytest.raises(anthropic.OverloadedError):
                await ask(client)
            assert (await ask(client)).content[0].text == "Hi"
            report = await (await http.get("/simulator/tally")).json()
    finally:
        process.terminate()
        await process.wait()
    assert report["tally"] == {"step": {"overflow": 1, "fault": 1, "ok": 1}, "summary": {}}
    assert report["bill"]["output_tokens"] == 1


def test_a_busy_port_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = CliRunner().invoke(simulate, ["--port", str(port)])
    assert outcome.exit_code == 1
    assert f"Port {port} on 127.0.0.1 is already in use" in outcome.output
