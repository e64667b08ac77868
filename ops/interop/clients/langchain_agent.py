"""LangChain's agent."""

import os
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


model = ChatAnthropic(
    model=os.environ["MODEL"],
    base_url=os.environ["GATEWAY"],
    require_finish_signal=True,
    thinking={"type": "adaptive"},
)
state = create_agent(model, tools=[read]).invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print(state["messages"][-1].text)
