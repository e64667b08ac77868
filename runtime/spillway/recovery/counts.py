"""The token counts that a normalised message states, each known by the words around it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_OTHER_UNIT = r" ?(?:[kmg]i?b\b|bytes|char|pixels|px|images|items|tools|messages|seconds|%|字)"
_COUNT = rf"(?<![\w.-])(?<!by )(\d{{1,9}})(?!\w|-(?!token)|\.\d|{_OTHER_UNIT})"
_GAP = r"[^\d.;]{0,40}?"
_IS = r"(?: is| was| of| are| has)?(?: only| about| approximately| at least)?[ :=(\[]{1,4}"
_MEASURE = r"(?: tokens?| length| len| size| count| ids| limit){0,3}"
_SUBJECT = r"\b(?:inputs?|prompt|messages?|request|conversation)(?:'s)?"
_NOT_A_LIMIT = r"(?<!max )(?<!maximum )(?<!allowed )(?<!most )(?<!only )(?<!limit of )(?<!maximum of )"

# In these phrases, # is the count, and ~ is a few words with no number or sentence end among them.
_OUTPUT = (
    r"\d \+ # (?:= \d+ )?>",
    r"# (?:tokens? )?(?:in|for|of) (?:the )?(?:completion|output|generation)",
    r"(?:requested|and|\+|plus)(?: the)? #(?:[ -]tokens?)? (?:output|completion|reply|response|max_tokens)",
    rf"{_NOT_A_LIMIT}(?:max_tokens|(?:output|completion|new) tokens)(?: is too large| value)?{_IS}#",
)
_TOTAL = (
    r"total of (?:at least )?#",
    r"requested (?:about |up to )?# tokens",
)
_WINDOW = (
    r"\d \+ \d+ (?:= \d+ )?> #",
    r"#[ -](?:tokens? )?(?:maximum|max|limit|context (?:length|window|size|limit))\b(?![^\d.,;]{0,25}\d)",
    rf"(?:context (?:length|window|size|limit)|n ctx|model len(?:gth)?){_MEASURE}{_IS}#(?!\D{{0,12}}exceeds)",
    rf"\bmax(?:imum)?(?: allowed)? (?:input|prompt|total|num|seq|sequence){_MEASURE}{_IS}#(?! exceeds)",
    r"range of (?:input|prompt)~\d+, ?#",
)
_PROMPT = (
    r"# \+ \d+ (?:= \d+ )?>",
    r"# (?:tokens? )?(?:in|from|of|for) (?:the |your )?(?:text |input )?(?:messages|prompt|input)",
    rf"{_NOT_A_LIMIT}(?<!is )(?<!up to )# (?:inputs?|prompt) tokens",
    r"(?:resulted in|contains?|request has|keep the first|n keep:|too long:) (?:at least |about )?#",
    r"\b(?:given|got|you (?:passed|sent|provided)|received)[ =:]{1,2}(?:at least |about )?#",
    rf"{_NOT_A_LIMIT}{_SUBJECT}{_MEASURE}(?: \(length)?{_IS}#",
    r"^requested tokens \(#",
    r"#(?: tokens)?\)?,? (?:>|(?:which |cannot )?exceed|is (?:longer|greater|larger) than)",
    rf"\b(?:current|actual){_MEASURE}{_IS}#",
    r"(?:输入|当前)[^\d最限]{0,12}#",
)
_BOUND = (
    r"(?:(?:less|fewer|lower|no more) than|at most|up to|not exceed|<=?|≤)(?: or equal to)? #",
    r"\b(?:limit|max|maximum|allowed|capacity|cap|supports?)\b~#",
    r"(?:context (?:length|window|size)|model len)~#",
    r"(?:>|exceeds?|above|equal to|(?:longer|greater|more|larger) than) #",
    r"(?:最大|上限|限制|超过|不能大于)~#",
)
_OUTPUT_CAP = (
    r"\d > #",
    r"(?:[\[(]|between |from |range )\d(?: \(inclusive\))?(?:, ?| and | to )#",
    *_BOUND,
)


def _compile(phrases: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(phrase.replace("#", _COUNT).replace("~", _GAP), re.ASCII) for phrase in phrases]


# A number takes the first role that claims it.
_ROLES = [_compile(phrases) for phrases in (_OUTPUT, _TOTAL, _WINDOW, _PROMPT, _BOUND)]
_CAPS = _compile(_OUTPUT_CAP)
# MiniMax ends its messages with this error code, in the place where others put a limit.
_NOT_A_COUNT = re.compile(r"\(2013\)")


class Counts(NamedTuple):
    prompt: int | None = None
    output: int | None = None
    window: int | None = None
    at_least: bool = False


def read_counts(text: str, fields: Mapping[str, int]) -> Counts:
    text = _NOT_A_COUNT.sub("", text)
    claimed: set[int] = set()
    output, total, named_window, prompt, limit = (_claim(role, text, claimed) for role in _ROLES)
    if total is not None and total > (output or 0) and (output is not None or prompt is None):
        # Tools and images may be listed apart from the messages, and they are prompt too.
        prompt = total - (output or 0)
    prompt = fields.get("nprompttokens", prompt)
    window = fields.get("nctx", named_window or limit)
    return Counts(prompt or None, output, window or None, f"at least {prompt}" in text)


def read_output_cap(text: str) -> int | None:
    for phrase in _CAPS:
        if found := phrase.search(_NOT_A_COUNT.sub("", text)):
            cap = int(found[1]) - text.startswith(" (exclusive)", found.end())
            return cap if cap > 1 else None
    return None


def _claim(phrases: list[re.Pattern[str]], text: str, claimed: set[int]) -> int | None:
    for phrase in phrases:
        for found in phrase.finditer(text):
            if found.start(1) not in claimed:
                claimed.add(found.start(1))
                return int(found[1])
    return None
