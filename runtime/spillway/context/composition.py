"""What fills a prompt, read without building its content."""

from collections import Counter
from collections.abc import Sequence

from spillway.context.message import Message
from spillway_telemetry.records import Composition

LARGEST = 5


def compose(prompt: Sequence[Message], *, system: int, tools: int, weight: int, tokens: int) -> Composition:
    names: dict[str | None, str] = {}
    results: Counter[str] = Counter()
    for message in prompt:
        for block in message.sketches:
            if block.name:
                names[block.id] = block.name
            elif block.tool_use_id in names:
                results[names[block.tool_use_id]] += len(block.content) * message.weight // len(message.view)
    rate = tokens / max(weight, 1)
    largest = {name: round(size * rate) for name, size in results.most_common(LARGEST)}
    return Composition(tokens, round(system * rate), round(tools * rate), largest)
