from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic

from ops.benchmarks.loops import work
from ops.benchmarks.script import MAX_TOKENS, MODEL, TASK, read

agent = create_agent(ChatAnthropic(model=MODEL, max_tokens=MAX_TOKENS, streaming=True), tools=[read])


async def converse() -> str:
    state = await agent.ainvoke({"messages": [{"role": "user", "content": TASK}]})
    return state["messages"][-1].text


work(converse)
