"""Plays a transcript through `/conversations`, as a caller that runs the tools."""

import json

from spillway.simulator import Say
from tests.agent.doors import text
from tests.support.rig import MODEL

STAND_IN = "The recorded reply is too long to be written in a window of this size."


def fitted(transcript, window):
    """No model can write a reply that is larger than its window, so such a reply is shortened."""
    return [
        _shortened(m) if m["role"] == "assistant" and _size(m) > window else m for m in transcript.messages
    ]


def _size(message):
    return len(json.dumps(message))


def _shortened(message):
    calls = [block | {"input": {}} for block in message["content"] if block["type"] == "tool_use"]
    return {"role": "assistant", "content": [text(STAND_IN), *calls]}


def settings(transcript):
    thinking = {"type": "adaptive"}
    return {
        "model": MODEL,
        "system": transcript.system,
        "tools": transcript.tools,
        "thinking": thinking,
        "max_steps": 1000,
    }


def exchanges(messages, sim):
    """Yields whether the user's content answers calls, that content, and the status that is due."""
    answers = False
    for asked, reply in zip(messages[::2], messages[1::2], strict=True):
        calls = any(block["type"] == "tool_use" for block in reply["content"])
        sim.model = lambda body, reply=reply: Say(reply["content"])
        yield answers, asked["content"], "awaiting_tools" if calls else "completed"
        answers = calls


def without_thinking(messages):
    return [m | {"content": [b for b in m["content"] if b["type"] != "thinking"]} for m in messages]
