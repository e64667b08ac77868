"""Reductions without a gateway, at four bytes a token."""

from spillway.context.checkpoint import apply
from spillway.context.message import Message
from spillway.context.plan import Plan, Prompt
from spillway.settings import Recovery


def planned(messages, window, *stages, checkpoint=None, recallable=False):
    """A plan whose free stages have run: those named, or all."""
    tokens = sum(message.weight for message in apply(checkpoint, messages)) // 4
    prompt = Prompt(history=messages, checkpoint=checkpoint, overhead=0, tokens=tokens, recallable=recallable)
    plan = Plan(prompt, Recovery(stages=frozenset(stages)) if stages else Recovery(), window)
    plan.run_free_stages()
    return plan


def parsed(history):
    return [Message.of(message) for message in history]


def shown(plan):
    return [message.data for message in apply(plan.checkpoint(), plan.prompt.history)]


def reduced(history, window, *stages, recallable=False):
    return shown(planned(parsed(history), window, *stages, recallable=recallable))


def record_of(prompt):
    return "\n".join(block["text"] for block in prompt[0]["content"][1:])
