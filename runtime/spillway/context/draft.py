"""A checkpoint in the making: the stages edit it, and it keeps account of what each one removed."""

import copy
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from spillway.context.checkpoint import Checkpoint
from spillway.context.message import (
    Block,
    Message,
    is_call,
    is_result,
    is_thinking,
    text_block,
    unmarked,
    weigh,
)
from spillway.context.rounds import cut_points, newest_user_messages
from spillway_telemetry.records import Stage

MESSAGE_WEIGHT = 28


class Loss(Struct, frozen=True):
    message: int
    tool: str | None
    stage: Stage
    weight: int


class Draft:
    def __init__(
        self, history: Sequence[Message], base: Checkpoint, *, overhead: int, recallable: bool
    ) -> None:
        """`overhead` is the weight of the rest of the request.

        `recallable` says that the model can fetch what is removed. Only then may the newest message's own
        words be clipped.
        """
        self.history, self.overhead, self.recallable = history, overhead, recallable
        self.task, self.cut, self.generation = base.task, base.cut, base.generation + 1
        self.record, self.names, self.carried = base.record, base.names, base.carried
        self.summary, self.summarised, self.condensed = base.summary, base.summarised, base.condensed
        self.edits = dict(base.edits)
        self.stage: Stage = "budget"
        self.losses: list[Loss] = []
        self.rounds = [point for point in cut_points(history, self.cut) if self.blocks(point)]
        # Not the user messages just before it: after a refusal, those are what was refused.
        self.newest = newest_user_messages(history)[-1]
        self.tools: dict[Any, str] = {
            block.get("id"): str(block.get("name"))
            for message in history
            for block in message.blocks
            if is_call(block)
        }
        # What precedes a provider's compaction block is not read, so it has no weight.
        shown = [*range(max(self.task - 1, 0), self.task + 1), *self.tail()]
        self.weights = {index: self._weigh(self.blocks(index)) for index in shown}
        self._messages_weight = sum(self.weights.values())
        self.lead_weight = self._weigh_lead()
        self._last_bound = max((i for i in self.tail() if any(map(_is_bound, self.blocks(i)))), default=-1)

    @property
    def weight(self) -> int:
        return self.overhead + self.lead_weight + self._messages_weight

    @property
    def last_round(self) -> int:
        return self.rounds[-1] if self.rounds else self.cut

    def copy(self) -> "Draft":
        twin = copy.copy(self)
        twin.edits, twin.weights, twin.rounds = dict(self.edits), dict(self.weights), list(self.rounds)
        return twin

    def tail(self) -> range:
        return range(self.cut, len(self.history))

    def weight_from(self, start: int) -> int:
        return sum(self.weights[index] for index in range(start, len(self.history)))

    def blocks(self, index: int) -> list[Block]:
        return self.edits[index] if index in self.edits else self.history[index].blocks

    def is_protected(self, index: int, block: Block) -> bool:
        """No answers from half a question."""
        return not self.recallable and index == self.newest and not is_result(block)

    def handle(self, index: int, position: int) -> str | None:
        """What `recall` takes. Positions in assistant messages shift when thinking is stripped."""
        if not self.recallable:
            return None
        return f"m{index}.{position}" if self.history[index].role == "user" else f"m{index}"

    def rewrite(self, index: int, blocks: list[Block]) -> None:
        before = self.blocks(index)
        if blocks == before:
            return
        changed = [block for n, block in enumerate(before) if blocks[n : n + 1] != [block]]
        self._set(index, blocks, self.stage, self.tool_of(changed), weigh(before))
        self.invalidate_from(index)

    def fold(self, cut: int, residues: dict[int, list[Block]], gains: dict[int, int]) -> None:
        """Take the messages before `cut` out of the prompt, keeping the edits that are in `residues`.

        `gains` is the weight that each really loses, since the record carries some of them on.
        """
        for index in range(self.cut, cut):
            self._messages_weight -= self.weights.pop(index)
            if gains[index] > 0:
                self.losses.append(Loss(index, self.tool_of(self.blocks(index)), self.stage, gains[index]))
            if self.edits.pop(index, None) is not None and index in residues:
                self.edits[index] = residues[index]
        self.cut = cut
        self.rounds = [point for point in self.rounds if point >= cut]

    def lead(self, record: list[Block], names: list[Block], carried: list[dict[str, Any]]) -> None:
        if (record, names, carried) != (self.record, self.names, self.carried):
            self.record, self.names, self.carried = record, names, carried
            self.lead_weight = self._weigh_lead()
            self.invalidate_from(self.task)

    def invalidate_from(self, index: int) -> None:
        """Thinking and citations are bound to what precedes them. All go together: a gap is an error."""
        if index <= self._last_bound:
            self.unbind(self.tail())

    def unbind(self, indices: range) -> None:
        self._last_bound = -1
        for index in indices:
            blocks = self.blocks(index)
            if any(map(_is_bound, blocks)):
                kept = [_uncited(block) for block in blocks if not is_thinking(block)]
                self._set(index, kept or [text_block("…")], "thinking", None, weigh(blocks))

    def tool_of(self, blocks: list[Block]) -> str | None:
        used = [block for block in blocks if is_call(block) or is_result(block)]
        if not used:
            return None
        largest = used[0] if len(used) == 1 else max(used, key=lambda block: weigh([block]))
        return self.tools.get(largest.get("tool_use_id", largest.get("id")))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            covers=len(self.history),
            generation=self.generation,
            task=self.task,
            cut=self.cut,
            record=self.record,
            names=self.names,
            carried=self.carried,
            edits=dict(self.edits),
            summary=self.summary,
            summarised=self.summarised,
            condensed=self.condensed,
        )

    def _set(self, index: int, blocks: list[Block], stage: Stage, tool: str | None, before: int) -> None:
        self.edits[index] = [unmarked(block) for block in blocks]
        weight = self._weigh(self.edits[index])
        self.losses.append(Loss(index, tool, stage, max(before + MESSAGE_WEIGHT - weight, 0)))
        if index in self.weights:
            self._messages_weight += weight - self.weights[index]
            self.weights[index] = weight

    def _weigh_lead(self) -> int:
        return weigh(self.record + self.names) + sum(self._weigh(m["content"]) for m in self.carried)

    @staticmethod
    def _weigh(blocks: list[Block]) -> int:
        return weigh(blocks) + MESSAGE_WEIGHT if blocks else 0


def _is_bound(block: Block) -> bool:
    return is_thinking(block) or (block.get("type") == "text" and bool(block.get("citations")))


def _uncited(block: Block) -> Block:
    return {k: v for k, v in block.items() if k != "citations"} if _is_bound(block) else block
