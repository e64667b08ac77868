"""Pydantic AI's agent."""

import os
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


model = AnthropicModel(os.environ["MODEL"], provider=AnthropicProvider(base_url=os.environ["GATEWAY"]))
agent = Agent(model, tools=[read], model_settings={"anthropic_thinking": {"type": "adaptive"}})
print(agent.run_sync(sys.argv[1]).output)
