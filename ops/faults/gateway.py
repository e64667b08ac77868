"""A client of the gateway. It resends a growing history, and never retries."""

import asyncio
import re

import aiohttp

from ops.faults.clients import Lane, events_of, patience
from ops.faults.jobs import JOB_HEADER, MAX_TOKENS, Job, Json, prose, text_of
from ops.faults.tools import output

OUTPUT_LIMIT = 700
LETTERS = {"message_start": "M", "content_block_start": "(", "content_block_delta": "d"}
LETTERS |= {"content_block_stop": ")", "message_delta": "D", "message_stop": "S", "error": "!", "ping": ""}
WELL_FORMED = re.compile(r"M(\(d*\))*DS|(M(\(d*\))*(\(d*|D)?)?!")


class GatewayClient:
    door = "gateway"

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._history: list[Json] = []

    async def send(self, job: Job) -> None:
        job.rounds = int(job.luck.random() < 0.3)
        messages = self._extended(job)
        streamed = job.luck.random() < 0.6
        body = {"model": self._lane.name, "max_tokens": MAX_TOKENS, "stream": streamed, "messages": messages}
        headers = {"x-api-key": "dummy", "spillway-agent": self._lane.name, JOB_HEADER: str(job.number)}
        headers["traceparent"] = f"00-{job.trace_id}-{1:016x}-01"
        if job.luck.random() < 0.5:
            headers["spillway-max-output-tokens"] = str(OUTPUT_LIMIT)
        seconds, events = patience(job)
        post = self._lane.http.post(self._lane.url(job, "/v1/messages"), json=body, headers=headers)
        try:
            async with asyncio.timeout(seconds), post as response:
                job.http_status, job.send = response.status, response.headers.get("spillway-send-id")
                if response.status != 200:
                    job.ending, job.result = "failed", await response.json()
                elif streamed:
                    await _read_stream(job, response, events)
                else:
                    message = await response.json()
                    job.ending, job.stop_reason = "completed", message["stop_reason"]
                    job.text = text_of(message["content"])
        except TimeoutError:
            job.ending, job.disconnects = job.ending or "left", 1

    def _extended(self, job: Job) -> list[Json]:
        """Adds talk, which only a summary can shrink, or tool output, which the free stages can."""
        said: list[Json] = [{"type": "text", "text": prose(job.luck, job.luck.choice((10, 700, 1500)))}]
        asked: list[Json] = [{"type": "text", "text": job.question}]
        if job.luck.random() < 0.5:
            call = f"toolu_earlier_{job.number}"
            said = [{"type": "tool_use", "id": call, "name": "work", "input": {}}]
            asked.insert(0, {"type": "tool_result", "tool_use_id": call, "content": output(job.number, -1)})
        self._history = self._history or [{"role": "user", "content": f"Start at job {job.number}."}]
        self._history += [{"role": "assistant", "content": said}, {"role": "user", "content": asked}]
        return self._history


async def _read_stream(job: Job, response: aiohttp.ClientResponse, most: int | None) -> None:
    shape = ""
    async for _, event in events_of(response, most):
        shape += LETTERS[event["type"]]
        if "index" in event and event["index"] != shape.count("(") - 1:
            job.complaints.append(f"the index {event['index']} came after {shape}")
        job.text += event.get("delta", {}).get("text", "")
        job.stop_reason = event.get("delta", {}).get("stop_reason", job.stop_reason)
    if not WELL_FORMED.fullmatch(shape):
        job.complaints.append(f"the events came as {shape!r}")
    job.ending = "completed" if shape.endswith("S") else "failed"
