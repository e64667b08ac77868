"""What happens in each agent's conversations. Mishaps are rare enough in each that no alert fires."""

from collections.abc import Awaitable, Callable
from typing import Any

from spillway.demo import workplace
from spillway.demo.clients import MAX_TOKENS, Chat, GatewayChat, LoopChat, Role, schema
from spillway.demo.provider import OUTPUT_CAP
from spillway.simulator import Fault, Say

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-4-5"
CODE_TOOLS = ("read_file", "search_code", "run_tests")
NUMBERLESS = Fault.http(400, "Input is too long for requested model.")
STALE = Fault.http(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")
THINKING = {"type": "adaptive"}
REACTIVE, LONG_OUTPUT = {"mode": "reactive"}, {"max_output_tokens": 12_000}

Part = tuple[type[Chat], Role, Callable[[Any], Awaitable[None]]]


async def coding(chat: GatewayChat) -> None:
    """Free reductions ahead of the window, a back-off, stale thinking and a reply without usage."""
    chat.fields |= {"thinking": THINKING}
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
    """In reactive mode: drains, a compaction, and at times a message that no window could hold."""
    await chat.work(10)
    await chat.work(7, sentences=420)
    await chat.work(10)
    await chat.ask(sentences=3000 if chat.unlucky else 4)
    await chat.work(6)


async def screenshots(chat: Chat) -> None:
    """Images pass the byte limit long before they fill the window, and at times one cannot be read."""
    for turn in range(14):
        await chat.ask(workplace.screenshot(chat.random, broken=chat.unlucky and turn == 9))
        await chat.work(1)


async def long_replies(chat: Chat) -> None:
    """A reply that needs a higher cap, and one that needs continuing as well."""
    for sentences in (700, 200):
        await chat.ask(Say(workplace.prose(chat.random, sentences)))
        await chat.work(7)


async def reports(chat: GatewayChat) -> None:
    chat.fields |= {"stream": False, "max_tokens": OUTPUT_CAP * 2}
    await chat.ask(Say("Here is the outline."))
    chat.fields["max_tokens"] = MAX_TOKENS
    await long_replies(chat)


async def hidden_window(chat: Chat) -> None:
    """A proxy rejects the prompt three times without numbers, so the window is halved."""
    await chat.work(16)
    await chat.work(5, sentences=300)
    await chat.ask(NUMBERLESS, NUMBERLESS, NUMBERLESS, Say("Done."))


async def unprotected(chat: Chat) -> None:
    """In observe mode the overflow reaches the client, which starts again."""
    for _ in range(100 if chat.unlucky else 18):
        if not await chat.ask():
            break


async def releasing(chat: LoopChat) -> None:
    """Back-offs and stale thinking, then a cancel and at times a refusal, which both skip the stop hook."""
    await chat.work(6)
    await chat.ask(Fault.http(429), Fault.http(529))
    await chat.work(4)
    await chat.ask(STALE)
    await chat.interrupt()
    if chat.unlucky:
        await chat.ask(Fault.http(403))
    await chat.work(6)


async def drafting(chat: LoopChat) -> None:
    await long_replies(chat)
    await chat.work(10, sentences=300)


async def thrashing(chat: GatewayChat) -> None:
    """The incident: a new tool server's schemas take most of the window, and each diff overflows the rest."""
    chat.fields["tools"] = [schema(f"tracker_{n}", workplace.prose(chat.random, 50)) for n in range(38)]
    for turn in range(1, 31):
        await chat.ask(
            sentences=chat.random.randint(900, 1200) if turn % 9 == 0 else chat.random.randint(380, 560)
        )


REVIEWER = Role("code-reviewer", SONNET, CODE_TOOLS, REACTIVE, "review")
RELEASING = {"thinking": THINKING, "stop_hooks": [f"{workplace.__name__}:tests_pass"]}
CAST: list[Part] = [
    (GatewayChat, Role("coding-agent", OPUS, CODE_TOOLS, topic="fix"), coding),
    (GatewayChat, Role("support-chat", HAIKU, topic="case"), long_messages),
    (GatewayChat, REVIEWER, reviewing),
    (GatewayChat, Role("browser-qa", SONNET, ["look_up"], topic="smoke"), screenshots),
    (GatewayChat, Role("report-writer", SONNET, ["run_sql"], LONG_OUTPUT, "report"), reports),
    (GatewayChat, Role("data-migrator", SONNET, ["look_up"], topic="migrate"), hidden_window),
    (GatewayChat, Role("sales-assistant", HAIKU, ["look_up"], {"mode": "observe"}, "lead"), unprotected),
    (LoopChat, Role("release-manager", OPUS, CODE_TOOLS, options=RELEASING), releasing),
    (LoopChat, Role("oncall-triage", SONNET, ["query_logs", "look_up"], REACTIVE), hidden_window),
    (LoopChat, Role("contract-drafter", SONNET, ["look_up"]), drafting),
    (
        LoopChat,
        Role("design-critic", HAIKU, ["look_up"], options={"max_tokens": OUTPUT_CAP * 2}),
        screenshots,
    ),
]
