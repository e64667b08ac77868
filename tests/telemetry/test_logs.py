import json
import logging
import subprocess
import sys

import pytest

from spillway_telemetry import records as r
from spillway_telemetry.fanout import fan_out
from spillway_telemetry.logs import Logs, configure_logging
from tests.telemetry.sends import healthy, play, rescued, surfaced


def logged(caplog, level):
    return [record.spillway["message"] for record in caplog.records if record.levelno == level]


def test_levels(caplog):
    caplog.set_level(logging.INFO, "spillway")
    play(Logs(), healthy())
    assert not caplog.records
    play(Logs(), rescued())
    assert {"Withheld", "Compacted", "RecoveryEnded"} <= set(logged(caplog, logging.INFO))
    assert not logged(caplog, logging.WARNING)
    play(Logs(), surfaced())
    Logs().service(r.StoreFailed("write", "OSError"))
    assert logged(caplog, logging.WARNING) == ["RecoveryEnded", "SendEnded", "StoreFailed"]


def test_lines_are_json_and_hold_no_content_even_at_debug():
    program = """
import logging
from spillway_telemetry.logs import Logs, configure_logging
from tests.telemetry.sends import *
configure_logging("debug")
play(Logs(), [attempted(content=r.Content(b"CANARY", b"CANARY", b"CANARY"))], agent="a\\nb", trace_id="abc")
logging.getLogger("anthropic").debug("CANARY")
try:
    raise KeyError("CANARY")
except KeyError:
    logging.getLogger("aiohttp.server").exception("Error handling request")
"""
    text = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stderr
    attempt, crash = map(json.loads, text.splitlines())
    assert "CANARY" not in text
    assert (attempt["level"], attempt["message"], attempt["trace_id"]) == ("debug", "Attempted", "abc")
    assert attempt["tokens"] == {"input": 10, "cache_read": 200, "cache_write": 30, "output": 4}
    assert (crash["exception"], len(crash["stack"])) == ("KeyError", 1)


def test_an_unknown_level_is_refused():
    with pytest.raises(ValueError, match="debug, info"):
        configure_logging("loud")


def test_a_broken_listener_stops_neither_the_send_nor_the_others(caplog):
    def broken(info, record):
        raise RuntimeError("CANARY")

    heard = []
    play(fan_out(broken, lambda info, record: heard.append(record)), healthy())
    assert heard == healthy()
    assert "broken raised RuntimeError on SendStarted" in caplog.text
    assert "CANARY" not in caplog.text
