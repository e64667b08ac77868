from strands import Agent, tool
from strands.agent.conversation_manager import NullConversationManager
from strands.models.anthropic import AnthropicModel

from ops.benchmarks.loops import work
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read

model, tools = AnthropicModel(model_id=MODEL, max_tokens=MAX_TOKENS), [tool(read)]


async def converse() -> str:
    # The default manager drops all but 40 messages, which would be a different job.
    manager = NullConversationManager()
    agent = Agent(model=model, tools=tools, conversation_manager=manager, callback_handler=None)
    return (await agent.invoke_async(TASK)).message["content"][0]["text"]


work(converse)
