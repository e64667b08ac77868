"""What a type checker tells the library's users."""

import re
from typing import get_type_hints

from mypy import api

import spillway
from spillway.agent.options import OptionArguments, Options


def test_the_agents_keywords_are_its_options():
    options = get_type_hints(Options)
    del options["model"]
    assert get_type_hints(OptionArguments) == options


def test_mypy_finds_misspelt_names_and_only_those():
    lines = [
        f"from spillway import {', '.join(spillway.__all__)}",
        "Agent(model='m', max_steps=3, tool_timeout=5, recovery=Recovery(mode='reactive'))",
        "from spillway import Agnet",
        "Agent(model='m', max_stepz=3)",
        "Agent(model='m', max_steps='3')",
    ]
    report, _, _ = api.run(["--config-file=", "--strict", "-c", "\n".join(lines)])
    assert re.findall(r"^<string>:(\d+): error", report, re.M) == ["3", "4", "5"], report
