"""An MCP server that keeps state, to show that sends share one session."""

from mcp.server.mcpserver import MCPServer

server, notes = MCPServer("notes"), []


@server.tool()
def jot(note: str) -> str:
    """Add a note, and list them all."""
    notes.append(note)
    return ", ".join(notes)


server.run()
