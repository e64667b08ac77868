"""What happens in each agent's conversations. Mishaps are rare enough in each that no alert fires."""

from collections.abc import Awaitable, Callable
from typing import Any

from spillway.demo import workplace
from spillway.demo.clients import MAX_TOKENS, Chat, GatewayChat, Role, schema
from spillway.demo.provider import OUTPUT_CAP
from spillway.simulator import Fault, Say

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-4-5"
CODE_TOOLS = ("read_file", "search_code", "run_tests")
NUMBERLESS = Fault.http(400, "Input is too long for requested model.")
Story = Callable[[Any], Awaitable[None]]


async def coding(chat: GatewayChat) -> None:
    """Free reductions ahead of the window, a back-off, stale thinking and a reply without usage."""
    chat.fields |= {"thinking": {"type": "adaptive"}}
    await chat.work(7)
    await chat.ask(Fault.stream_error())
    await chat.work(5)
    chat.fields["system"] += " The date has changed."
    await chat.work(6)
    await chat.ask(Fault.no_usage())
    await chat.work(6)


async def long_messages(chat: Chat) -> None:
    """The free stages keep users' words, so only a compaction makes room."""
    await chat.work(70, sentences=90)


async def reviewing(chat: Chat) -> None:
    """In reactive mode: drains, a compaction, and one message that no window could hold."""
    await chat.work(10)
    await chat.work(7, sentences=420)
    await chat.work(10)
    await chat.ask(sentences=4000)
    await chat.work(10)


async def screenshots(chat: Chat) -> None:
    """Images pass the byte limit long before they fill the window, and one cannot be read."""
    for turn in range(14):
        await chat.ask(workplace.screenshot(chat.random, broken=turn == 9))
        await chat.work(1)


async def long_replies(chat: Chat) -> None:
    """A reply that needs a higher cap, and one that needs continuing as well."""
    for sentences in (700, 200):
        await chat.ask(Say(workplace.prose(chat.random, sentences)))
        await chat.work(10)


async def reports(chat: GatewayChat) -> None:
    chat.fields |= {"stream": False, "max_tokens": OUTPUT_CAP * 2}
    await chat.ask(Say("Here is the outline."))
    chat.fields["max_tokens"] = MAX_TOKENS
    await long_replies(chat)


async def hidden_window(chat: Chat) -> None:
    """A proxy rejects the prompt three times without numbers, so the window is halved."""
    await chat.work(6, sentences=200)
    await chat.ask(NUMBERLESS, NUMBERLESS, NUMBERLESS)
    await chat.work(18)


async def unprotected(chat: Chat) -> None:
    """In observe mode the overflow reaches the client, which starts again."""
    while await chat.ask(sentences=1):
        pass


async def thrashing(chat: GatewayChat) -> None:
    """The incident: a new tool server's schemas take most of the window, and each diff overflows the rest."""
    chat.fields["tools"] = [schema(f"tracker_{n}", workplace.prose(chat.random, 50)) for n in range(38)]
    for turn in range(1, 41):
        await chat.ask(sentences=1500 if turn % 8 == 0 else 480)


REVIEWER = Role("code-reviewer", SONNET, "review", CODE_TOOLS, {"mode": "reactive"})
GATEWAY: list[tuple[Role, Story]] = [
    (Role("coding-agent", OPUS, "fix", CODE_TOOLS), coding),
    (Role("support-chat", HAIKU, "case"), long_messages),
    (REVIEWER, reviewing),
    (Role("browser-qa", SONNET, "smoke", ("look_up",)), screenshots),
    (Role("report-writer", SONNET, "report", ("run_sql",), {"max_output_tokens": 12_000}), reports),
    (Role("data-migrator", SONNET, "migrate", ("look_up",)), hidden_window),
    (Role("sales-assistant", HAIKU, "lead", ("look_up",), {"mode": "observe"}), unprotected),
]
