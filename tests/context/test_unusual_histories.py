"""Histories unlike a coding session, and sessions far longer than usual."""

import pytest

from spillway.context.checkpoint import apply
from spillway.context.rounds import problems
from tests.context.reducing import parsed, planned, record_of, shown
from tests.support.histories import TASK, assistant, call, dialogue, prose, result, rounds, user


def parallel(count):
    calls, results = map(call, range(count)), (result(n, prose(200, n)) for n in range(count))
    return [assistant(*calls), user(*results, "Mind the schema.")]


def test_a_round_with_too_many_calls_to_fit_keeps_the_first_and_says_so():
    plan = planned(parsed([user(TASK), *parallel(600)]), 8000)
    _, calls, results = prompt = shown(plan)
    assert plan.fits and not problems(parsed(prompt))
    assert "of these 600 calls ran" in calls["content"][0]["text"]
    assert results["content"][0]["tool_use_id"] == "toolu_0"
    assert results["content"][-1]["text"] == "Mind the schema."


def test_a_folded_round_of_many_calls_does_not_crowd_out_the_digest():
    prompt = shown(planned(parsed([user(TASK), *parallel(600), *rounds(1, start=600)]), 32_000))
    assert "and 588 more calls" in record_of(prompt)


def test_a_large_last_round_is_no_reason_for_a_summary():
    history = [*dialogue(8), *rounds(12), *rounds(1, words=6500, start=12)]
    plan = planned(parsed(history), 16_000)
    assert 0.7 < plan.tokens / 16_000 < 0.9 and plan.met_target


def test_a_chat_is_left_for_a_summary_to_shorten():
    plan = planned(parsed(dialogue(20)), 8000)
    assert not plan.met_target and prose(300, 0) in str(shown(plan))


@pytest.mark.parametrize("rule", ["Never touch the schema.", "不要修改数据库结构。"])
def test_a_rule_outlasts_hundreds_of_turns_and_the_record_counts_what_did_not(rule):
    turns = (m for n in range(400) for m in (assistant("好的。"), user(f"第{n}个问题是什么意思？" * 3)))  # noqa: RUF001
    plan = planned(parsed([user(TASK), assistant("Yes?"), user(rule), *turns]), 8000)
    plan.compact(None)
    record = record_of(shown(plan))
    assert plan.met_target and rule in record and "Messages from the user that no longer fit" in record


@pytest.mark.parametrize("window", [600, 2000])
def test_a_tiny_window_is_still_met(window):
    assert planned(parsed([user(TASK), *rounds(40, words=100)]), window).tokens < 0.9 * window


def test_the_record_does_not_creep_up_over_thousands_of_steps():
    window, history, checkpoint, sizes = 16_000, parsed([user(TASK)]), None, []
    for turn in range(30):
        for n in range(turn * 100, turn * 100 + 100):
            output = result(n, f"Error in job_{n}: {prose(60, n)}", is_error=n % 7 == 0)
            history += parsed([assistant(prose(20, n), call(n, "edit", path=f"f_{n}.py")), user(output)])
        history += parsed([assistant(prose(200, turn)), user("Why?"), assistant(prose(400)), user("Go on.")])
        checkpoint = planned(history, window, checkpoint=checkpoint).checkpoint()
        sizes.append(sum(message.weight for message in apply(checkpoint, history)) / 4 / window)
    assert max(sizes) < 0.45
