"""The context benchmark's own measure and baselines."""

import pytest

from ops.benchmarks.context.baselines import Clearing, Sliding, Summarising, Unreduced
from ops.benchmarks.context.names import needed_by_step
from ops.benchmarks.context.runs import run_baseline, run_spillway
from spillway.settings import Recovery
from spillway.simulator.transcript import Transcript
from tests.support.histories import TASK, TOOLS, assistant, call, prose, result, rounds, user


def session(*middle):
    """The last call uses one name from the first result, one from the system prompt and a new one."""
    first = [assistant(call(900, list="all")), user(result(900, f"{prose(99)} load_region {prose(99)}"))]
    last = [assistant(call(901, code="load_region(HOME_DIR, new_name)")), user(result(901, "ok"))]
    return Transcript("Work in HOME_DIR.", TOOLS, [user(TASK), *first, *middle, *last])


def test_only_a_name_from_earlier_history_is_needed():
    assert needed_by_step(session()) == [set(), {"load_region"}]


@pytest.mark.parametrize(
    ("policy", "window", "lost", "summaries"),
    [(Unreduced, 80_000, 0, 0), (Sliding, 8000, 1, 0), (Clearing, 8000, 1, 0), (Summarising, 8000, 1, 1)],
)
async def test_each_baseline_forgets_the_name_once_it_acts(policy, window, lost, summaries):
    score = await run_baseline(session(*rounds(20)), window, policy)
    assert (score.lost, score.summaries, score.finished) == (lost, summaries, True)


async def test_a_baseline_that_would_die_is_rescued_and_billed_to_the_end():
    transcript = session(*rounds(1, words=20_000))
    rescued, ours = (
        await run_baseline(transcript, 8000, Sliding),
        await run_spillway(transcript, 8000, Recovery()),
    )
    assert not rescued.finished and rescued.cost > 5000
    assert ours.finished and ours.lost == 0
