"""What fills a prompt, read without building its content."""

from collections import Counter
from collections.abc import Sequence

from msgspec import DecodeError, Raw, Struct, json

from spillway.context.message import Message
from spillway_telemetry.records import Composition

LARGEST = 5


class _Block(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    content: Raw = Raw()


class _Message(Struct, gc=False):
    content: list[_Block] | str = ""


_decode = json.Decoder(_Message).decode


def compose(prompt: Sequence[Message], *, system: int, tools: int, weight: int, tokens: int) -> Composition:
    names: dict[str | None, str] = {}
    results: Counter[str] = Counter()
    for message in prompt:
        try:
            blocks = _decode(message.view).content
        except (DecodeError, UnicodeDecodeError):
            continue
        for block in () if isinstance(blocks, str) else blocks:
            if block.name:
                names[block.id] = block.name
            elif block.tool_use_id in names:
                results[names[block.tool_use_id]] += len(block.content) * message.weight // len(message.view)
    rate = tokens / max(weight, 1)
    largest = {name: round(size * rate) for name, size in results.most_common(LARGEST)}
    return Composition(tokens, round(system * rate), round(tools * rate), largest)
