"""Signatures that bind thinking to its prefix.

A signature holds three digests: of the block's own text, of all content before it other than thinking,
and of the thinking block before it. The first block present may name any predecessor, so the oldest or
the newest blocks can be left out, but none from the middle. Signatures need no state to verify.
"""

import hashlib

from .blocks import THINKING, Block, digest, read_block
from .errors import Json, Rejection
from .prompt import Prompt

BINDING_BETA = "thinking-binding-controls-2026-08-01"
THOUGHT = "Let me work out the next step."


class Binding:
    """What the next thinking block is bound to."""

    def __init__(self) -> None:
        self.prefix = hashlib.blake2b(digest_size=12)
        self.predecessor = ""

    def add(self, block: Block) -> None:
        if block.type in THINKING:
            self.predecessor = digest([block.digest, self.prefix.digest()]).hex()
        else:
            self.prefix.update(block.digest)

    def sign(self, text: str) -> str:
        return f"sim.{digest(text).hex()}.{self.prefix.hexdigest()}.{self.predecessor}"


def thinks(body: Json) -> bool:
    return (body.get("thinking") or {}).get("type") in ("enabled", "adaptive")


def drops_stale_blocks(body: Json, betas: str) -> bool:
    match body.get("thinking"):
        case {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}:
            return BINDING_BETA in betas
    return False


def check_signatures(prompt: Prompt, *, tolerate_stale: bool) -> Binding:
    binding = Binding()
    for position, block in enumerate(prompt.blocks):
        if block.type in THINKING:
            try:
                check_signature(block, binding)
            except Rejection as rejection:
                if tolerate_stale and rejection.outcome == "stale_thinking":
                    continue
                raise rejection.within(prompt.path_of(position)) from None
        binding.add(block)
    return binding


def check_signature(block: Block, binding: Binding) -> None:
    match block.signature.split("."):
        case ["sim", text, _, _] if text != block.digest.hex():
            raise Rejection(
                ": `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be "
                "modified. These blocks must remain as they were in the original response."
            )
        case ["sim", _, prefix, predecessor]:
            if prefix != binding.prefix.hexdigest() or binding.predecessor not in ("", predecessor):
                raise Rejection(
                    ": Invalid `signature` in `thinking` block. The block is bound to a different "
                    "conversation. Remove the block, or set "
                    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
                    "stale_thinking",
                )
        case _:
            raise Rejection(": Invalid `signature` in `thinking` block")


def sign_reply(content: list[Json], binding: Binding) -> None:
    last = max((index for index, block in enumerate(content) if block["type"] in THINKING), default=-1)
    for block in content[: last + 1]:
        if block["type"] in THINKING:
            field = "signature" if block["type"] == "thinking" else "data"
            block[field] = binding.sign(block.get("thinking", ""))
        binding.add(read_block(block, "assistant"))
