"""A step's output across its attempts: the cap in force, and the text kept from truncated replies."""

from spillway.context.message import Block, Message, is_call, is_thinking, text_block, text_of

CONTINUE = (
    "Your reply was cut off by the output limit. Continue from exactly where it stopped, without repeating "
    "or remarking on it. If you were making a tool call, it was discarded: make it again, in smaller parts "
    "if it is large."
)


class Output:
    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self.squeezed = False
        """The cap was lowered to fit the window, so reaching it means that the window is full."""
        self.spent = 0
        self.kept_tokens = 0
        self.continued = False
        self._kept: list[Block] = []

    def keep(self, blocks: list[Block], tokens: int) -> None:
        self._kept = self.joined(salvage(blocks))
        self.kept_tokens += tokens
        self.continued = True

    def joined(self, blocks: list[Block]) -> list[Block]:
        """What was kept, then these. A continuation's thinking is bound to a prompt that nobody stores."""
        if not self.continued:
            return blocks
        kept, new = self._kept, [block for block in blocks if not is_thinking(block)]
        if kept and new and kept[-1].get("type") == new[0].get("type") == "text":
            joint = {**kept[-1], "text": text_of(kept[-1]) + text_of(new[0])}
            if new[0].get("citations"):
                joint["citations"] = [*(joint.get("citations") or ()), *new[0]["citations"]]
            return [*kept[:-1], joint, *new[1:]]
        return kept + new

    def continuation(self) -> list[Message]:
        """Current models refuse prefill, so the request to go on comes from the user."""
        if not self.continued:
            return []
        said = [
            text_block(text_of(b)) if b.get("type") == "text" else b for b in self._kept if text_of(b).strip()
        ]
        so_far = [Message.of({"role": "assistant", "content": said})] if said else []
        return [*so_far, Message.of({"role": "user", "content": [text_block(CONTINUE)]})]


def is_keepable(block: Block) -> bool:
    """Text and server tools' results stand by themselves. What follows the last of them may be cut."""
    return bool(block.get("text")) or "tool_use_id" in block


def salvage(blocks: list[Block]) -> list[Block]:
    """The part of a truncated reply that can be used. It holds no tool call, not even a whole one."""
    end = 0
    for position, block in enumerate(blocks):
        if is_call(block):
            break
        if is_keepable(block):
            end = position + 1
    return blocks[:end]
