"""The Claude Agent SDK, with Claude Code's own system prompt and tools."""

import asyncio
import os
import sys
from pathlib import Path

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

options = ClaudeAgentOptions(
    model=os.environ["MODEL"],
    env={"ANTHROPIC_BASE_URL": os.environ["GATEWAY"], "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    system_prompt={"type": "preset", "preset": "claude_code"},
    thinking={"type": "adaptive"},
    allowed_tools=["Read"],
    # Neither a Claude Code that is installed on this machine nor its settings may take part.
    cli_path=Path(claude_agent_sdk.__file__).parent / "_bundled/claude",
    setting_sources=[],
)


async def main():
    async for message in query(prompt=sys.argv[1], options=options):
        print(message, file=sys.stderr)
        if isinstance(message, ResultMessage):
            print(message.result)


asyncio.run(main())
