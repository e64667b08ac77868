"""Keeps LLM agents alive through context overflow and truncated output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spillway.agent.conversation import Conversation as Conversation
    from spillway.agent.errors import Conflict as Conflict
    from spillway.agent.errors import ConversationError as ConversationError
    from spillway.agent.errors import InvalidInput as InvalidInput
    from spillway.agent.errors import NotFound as NotFound
    from spillway.agent.events import Result as Result
    from spillway.agent.hooks import Turn as Turn
    from spillway.agent.library import Agent as Agent
    from spillway.agent.tools.function import function_tool
    from spillway.agent.tools.mcp_config import McpServer as McpServer
    from spillway.agent.tools.tool import Tool as Tool
    from spillway.agent.tools.tool import ToolOutput as ToolOutput
    from spillway.recovery.classify import classify as classify
    from spillway.recovery.failure import Classification as Classification
    from spillway.settings import Price as Price
    from spillway.settings import Recovery as Recovery
    from spillway.store import StoreError as StoreError

    tool = function_tool

# Loaded on first use, so that the command line starts without them.
_HOMES = {
    "Agent": "spillway.agent.library",
    "Classification": "spillway.recovery.failure",
    "Conflict": "spillway.agent.errors",
    "Conversation": "spillway.agent.conversation",
    "ConversationError": "spillway.agent.errors",
    "InvalidInput": "spillway.agent.errors",
    "McpServer": "spillway.agent.tools.mcp_config",
    "NotFound": "spillway.agent.errors",
    "Price": "spillway.settings",
    "Recovery": "spillway.settings",
    "Result": "spillway.agent.events",
    "StoreError": "spillway.store",
    "Tool": "spillway.agent.tools.tool",
    "ToolOutput": "spillway.agent.tools.tool",
    "Turn": "spillway.agent.hooks",
    "classify": "spillway.recovery.classify",
    "tool": "spillway.agent.tools.function",
}
__all__ = list(_HOMES)

# A type checker that saw this would accept any misspelt import.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'spillway' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), "function_tool" if name == "tool" else name)
