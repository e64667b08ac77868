"""One call on a huge buffer holds the interpreter until it returns, even in a thread of its own."""

import time

HUGE_BYTES = 8_000_000
TURN_SECONDS = 0.002


def give_way(size: int) -> None:
    """Call between such calls. The event loop needs several turns for one event, and would wait for each."""
    if size > HUGE_BYTES:
        time.sleep(TURN_SECONDS)
