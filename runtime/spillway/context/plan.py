"""Plans: the stages run in order on a draft, measured in tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from spillway.context import fold, stages
from spillway.context.checkpoint import Checkpoint, apply
from spillway.context.draft import Draft
from spillway.context.goal import Goal, aim, base_weight, fixed_weight
from spillway.context.index import write_index
from spillway.context.message import Message, is_call, is_result, weigh
from spillway.context.rounds import problems, task_index
from spillway.context.shorten import clip_text, withdrawn, without_server_results
from spillway.settings import Recovery, ReductionStage
from spillway_telemetry.records import Removal, Stage

FREE_STAGES: dict[ReductionStage, Callable[[Draft, Goal], None]] = {
    "budget": stages.budget,
    "snip": stages.snip,
    "microcompact": stages.microcompact,
    "collapse": fold.collapse,
}
UNLIMITED = 2**50
NOTICEABLY = 0.99


class Prompt(Struct, frozen=True, kw_only=True):
    """A prompt as it stands, before a plan changes it."""

    history: Sequence[Message]
    checkpoint: Checkpoint | None
    overhead: int
    tokens: int
    recallable: bool


class StageResult(Struct):
    stage: Stage
    before: int
    after: int
    removed: list[Removal]


class Plan:
    """One reduction of one prompt. Raises `ValueError` for a history with no user message.

    A `soft` window lowers the target, but is no reason to clip.
    """

    def __init__(
        self,
        prompt: Prompt,
        settings: Recovery,
        window: int | None,
        *,
        guessed: bool = False,
        last_resort: bool = False,
        soft: int | None = None,
    ) -> None:
        self.prompt, self.settings = prompt, settings
        task = task_index(prompt.history)
        if task is None:
            raise ValueError("the history has no user message to build on")
        base = prompt.checkpoint or Checkpoint(covers=0, generation=0, task=task, cut=task + 1)
        if base.task != task:
            # The provider has compacted since, and no longer reads what the old checkpoint covered.
            base = Checkpoint(covers=0, generation=base.generation, task=task, cut=task + 1)
        self.draft = draft = Draft(
            prompt.history, base, overhead=prompt.overhead, recallable=prompt.recallable
        )
        self._start = draft.weight
        self._rate = max(prompt.tokens, 1) / draft.weight
        self.results: list[StageResult] = []
        self._window = self._weight(window)
        self._soft_window = min(self._weight(soft), self._weight(settings.context_budget))
        if guessed:
            # A guess is no evidence that the task does not fit, until little else is left.
            suspect = last_resort and draft.weights[task] * 2 > draft.weight
            floor = fixed_weight(draft) if suspect else base_weight(draft)
            self._window = max(self._window, int((floor + draft.weight) / 2), int(floor / 0.85))
        self.goal = self._aim()

    @property
    def tokens(self) -> int:
        return round(self.draft.weight * self._rate)

    @property
    def shrank(self) -> bool:
        return self.draft.weight < self._start * NOTICEABLY

    @property
    def fits(self) -> bool:
        return self.shrank and self.draft.weight < self.goal.window

    @property
    def is_hopeless(self) -> bool:
        return fixed_weight(self.draft) >= min(self.goal.window, self._start * NOTICEABLY)

    @property
    def met_target(self) -> bool:
        """A large last round is no reason to pay for a summary: the next pass clears it for free."""
        draft, goal = self.draft, self.goal
        newest = [block for i in range(draft.last_round, len(draft.history)) for block in draft.blocks(i)]
        passing = weigh([block for block in newest if is_call(block) or is_result(block)])
        return draft.weight <= min(goal.compact_above + passing, max(goal.ceiling, goal.compact_above))

    @property
    def to_summarise(self) -> range:
        """The messages that a compaction would add to the summary."""
        return range(max(self.draft.summarised, self.draft.task + 1), max(self.goal.recent, self.draft.cut))

    @property
    def compaction_gain(self) -> float:
        """The share of the prompt that a compaction would replace."""
        draft = self.draft
        stays = base_weight(draft) + draft.weight_from(max(self.goal.recent, draft.cut))
        return 1 - stays / draft.weight if self.to_summarise else 0

    @property
    def summary_tokens(self) -> int:
        return int(fold.summary_room(self.goal) * self._rate)

    def run_free_stages(self) -> None:
        for name, run in FREE_STAGES.items():
            if name in self.settings.stages and self.draft.weight > min(self.goal.target, self.goal.ceiling):
                # The index of names is written last, so its room is set aside first.
                reserve = 0 if self.draft.names or "collapse" not in self.settings.stages else self.goal.names
                with self._stage(name):
                    run(self.draft, replace(self.goal, target=self.goal.target - reserve))
                self.goal = self._aim()
        self._write_index(at_most=self._start)

    def compact(self, summary: str | None) -> bool:
        """Returns whether that shortened the prompt. If not, it is undone."""
        draft, results = self.draft.copy(), list(self.results)
        room = fold.summary_room(self.goal) * 2
        with self._stage("compact"):
            fold.compact(self.draft, self.goal, summary and clip_text(summary, room))
        if self.draft.weight >= draft.weight:
            self.draft, self.results = draft, results
            return False
        self._write_index(at_most=draft.weight)
        return True

    def clip_arrival(self) -> None:
        with self._stage("budget"):
            stages.clip_arrival(self.draft, int(self.goal.window * self.settings.max_result))

    def drop_media(self, keep: Callable[[int], bool]) -> None:
        with self._stage("media"):
            stages.drop_media(self.draft, [i for i in stages.holding_media(self.draft) if not keep(i)])
            if any(loss.message < self.draft.cut for loss in self.draft.losses):
                fold.refresh(self.draft, self.goal)

    def withdraw(self, indices: Sequence[int]) -> None:
        draft = self.draft
        with self._stage("microcompact"):
            for index in indices:
                blocks = enumerate(without_server_results(draft.blocks(index), None))
                draft.rewrite(index, [withdrawn(block, draft.handle(index, n)) for n, block in blocks])
            if any(draft.task < index < draft.cut for index in indices):
                fold.refresh(draft, self.goal)

    def strip_thinking(self) -> None:
        with self._stage("thinking"):
            self.draft.unbind(range(self.draft.task))
            self.draft.unbind(self.draft.tail())

    def checkpoint(self) -> Checkpoint | None:
        """None unless it changes the prompt, and breaks no rule that the history kept."""
        if not self.results:
            return None
        checkpoint, history = self.draft.checkpoint(), self.prompt.history
        broken = problems(apply(checkpoint, history))
        return None if broken and broken - problems(history) else checkpoint

    def _aim(self) -> Goal:
        return aim(self.draft, self._window, self._soft_window, self.settings)

    def _weight(self, tokens: int | None) -> int:
        return int(tokens / self._rate) if tokens else UNLIMITED

    def _write_index(self, at_most: int) -> None:
        draft = self.draft
        if self.results and "collapse" in self.settings.stages:
            saved = at_most - draft.weight + sum(len(block["text"]) for block in draft.names)
            room = min(self.goal.names, saved // 2)
            names = write_index(draft, room, self.goal.size, 1 / self._rate)
            draft.lead(draft.record, names, draft.carried)
            self.results[-1].after = self.tokens

    @contextmanager
    def _stage(self, name: Stage) -> Iterator[None]:
        draft, before, weight = self.draft, self.tokens, self.draft.weight
        draft.stage, draft.losses = name, []
        yield
        if draft.losses or draft.weight < weight:
            removed = [
                Removal(x.message, x.tool, x.stage, round(x.weight * self._rate)) for x in draft.losses
            ]
            self.results.append(StageResult(name, before, self.tokens, removed))
