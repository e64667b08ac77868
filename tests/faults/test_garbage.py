"""A history in a reference cycle stays until a full collection, which then stalls every stream."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.rig import KEY


def test_a_history_is_freed_when_its_request_ends_or_its_conversation_is_deleted():
    # The collector's state belongs to the whole process, so the count is taken in a fresh one.
    printed = subprocess.check_output(
        [sys.executable, "-m", "tests.faults.garbage"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "ANTHROPIC_API_KEY": KEY},
    )
    counts = json.loads(printed)
    assert len(counts) == 7 and not any(counts.values()), counts
