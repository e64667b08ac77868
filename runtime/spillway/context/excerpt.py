"""A line that stands for a longer text."""

import re

SCANNED = 4000
_RULED_LINE = re.compile(r"([=_*#─-])\1{5,}")
_CAUSE = re.compile(r"^.{0,200}?(Error|Exception|\b(?i:error|fatal|panic)\b|\bFAIL).*", re.MULTILINE)


def brief(text: str, limit: int) -> str:
    line = _squeezed(text[: limit * 4])
    return line if len(line) <= limit and len(text) <= limit * 4 else line[:limit] + "…"


def outcome(output: str, limit: int) -> str:
    """Both ends of a tool's output, where its verdict usually is: an exit code, a count of failed tests."""
    reach = limit * 4
    line = _squeezed(output if len(output) <= 2 * reach else f"{output[:reach]} … {output[-reach:]}")
    return line if len(line) <= limit else f"{line[: limit // 2]} … {line[-(limit // 2) :]}"


def _squeezed(text: str) -> str:
    return " ".join(_RULED_LINE.sub(" ", text).split())


def cause(output: str, limit: int) -> str:
    """Why a call failed. Builds, tests and tracebacks begin with a banner, and give the reason further on."""
    if len(output) > limit:
        ends = output if len(output) <= 2 * SCANNED else f"{output[:SCANNED]}\n{output[-SCANNED:]}"
        lines = [match[0] for match in _CAUSE.finditer(ends)]
        if lines:
            # A compiler's first error is the cause of the rest. A traceback ends with its own.
            return brief(lines[-1] if "Traceback (most recent" in ends else lines[0], limit)
    return outcome(output, limit)
