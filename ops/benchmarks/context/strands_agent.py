"""Plays transcripts through a Strands agent with `context_manager="auto"`. Runs in Strands' own environment.

Usage: strands_agent.py SIMULATOR_URL WINDOW FILE...  Prints a line of JSON for each file.
The simulator judges and counts each prompt; the replies and tool results are the recorded ones.
"""

import asyncio
import gzip
import json
import sys

import anthropic
from strands import Agent
from strands.hooks import BeforeModelCallEvent, HookOrder
from strands.models import Model
from strands.models.anthropic import AnthropicModel
from strands.tools.tools import PythonAgentTool
from strands.types.exceptions import ContextWindowOverflowException, EventLoopException


class Recorded(AnthropicModel):
    def __init__(self, url, window, messages):
        super().__init__(
            client_args={"base_url": url, "api_key": "benchmark", "max_retries": 0},
            model_id="simulated",
            max_tokens=4096,
            context_window_limit=window,
        )
        self.recording, self.position = messages, 1
        self.summarising, self.summaries = False, 0

    async def summarize(self, messages, **options):
        self.summarising = True
        try:
            return await Model.summarize(self, messages, **options)
        finally:
            self.summarising = False

    async def stream(self, messages, tool_specs=None, system_prompt=None, **options):
        request = self.format_request(messages, tool_specs, system_prompt)
        self.summaries += self.summarising
        try:
            reply = await self.client.post(
                "/v1/messages",
                body={**request, "stream": False},
                cast_to=object,
                options={"headers": {"spillway-purpose": "summary" if self.summarising else "step"}},
            )
        except anthropic.BadRequestError as error:
            if "prompt is too long" in str(error):
                raise ContextWindowOverflowException(str(error)) from error
            raise
        usage = {"inputTokens": reply["usage"]["input_tokens"], "outputTokens": 0}
        blocks = reply["content"]
        if not self.summarising:
            ended = self.position >= len(self.recording)
            blocks = (
                [{"type": "text", "text": "Done."}] if ended else self.recording[self.position]["content"]
            )
            self.position += 2
        for event in events(blocks):
            yield event
        total = {**usage, "totalTokens": usage["inputTokens"]}
        yield {"metadata": {"usage": total, "metrics": {"latencyMs": 0}}}

    def incoming(self):
        """The recorded user message that follows the last reply."""
        return self.recording[self.position - 1]["content"] if self.position <= len(self.recording) else []


def events(blocks):
    yield {"messageStart": {"role": "assistant"}}
    for block in blocks:
        if block["type"] == "tool_use":
            yield {
                "contentBlockStart": {"start": {"toolUse": {"name": block["name"], "toolUseId": block["id"]}}}
            }
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(block["input"])}}}}
        else:
            yield {"contentBlockDelta": {"delta": {"text": block["text"]}}}
        yield {"contentBlockStop": {}}
    calls = any(block["type"] == "tool_use" for block in blocks)
    yield {"messageStop": {"stopReason": "tool_use" if calls else "end_turn"}}


def texts(content):
    blocks = [{"text": content}] if isinstance(content, str) else content
    return [{"text": block["text"]} for block in blocks if block.get("text")]


async def play(url, window, transcript):
    model = Recorded(url, window, transcript["messages"])
    spoken = set()

    def answer(call, **_):
        result = next(block for block in model.incoming() if block.get("tool_use_id") == call["toolUseId"])
        status = "error" if result.get("is_error") else "success"
        content = texts(result.get("content", "")) or [{"text": "(empty)"}]
        return {"toolUseId": call["toolUseId"], "status": status, "content": content}

    def add_words_that_came_with_results(event):
        if model.position not in spoken:
            spoken.add(model.position)
            event.agent.messages[-1]["content"] += texts(model.incoming())

    tools = [
        PythonAgentTool(
            tool["name"],
            {
                "name": tool["name"],
                "description": tool.get("description") or tool["name"],
                "inputSchema": {"json": tool["input_schema"]},
            },
            answer,
        )
        for tool in transcript["tools"]
    ]
    system = "\n".join(block["text"] for block in texts(transcript["system"] or []))
    agent = Agent(
        model, tools=tools, system_prompt=system or None, context_manager="auto", callback_handler=None
    )
    agent.hooks.add_callback(
        BeforeModelCallEvent, add_words_that_came_with_results, order=HookOrder.SDK_FIRST
    )
    try:
        while model.position < len(model.recording):
            spoken.add(model.position)
            await agent.invoke_async(texts(model.incoming()))
    except (ContextWindowOverflowException, EventLoopException) as error:
        print(f"Strands stopped at message {model.position}: {error}", file=sys.stderr)
    return {"summaries": model.summaries, "finished": model.position >= len(model.recording)}


if __name__ == "__main__":
    # Strands recurses once for each step of a turn.
    sys.setrecursionlimit(10_000)
    for path in sys.argv[3:]:
        with gzip.open(path) as file:
            print(json.dumps(asyncio.run(play(sys.argv[1], int(sys.argv[2]), json.load(file)))), flush=True)
