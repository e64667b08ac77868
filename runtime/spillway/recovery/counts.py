"""The token counts that a normalised message states, each known by the words around it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# In the phrases below, # is the count, and ~ is a few words with no number or sentence end among them.
_COUNT = r"(?<![\w.-])(\d{1,9})(?![\w-]|\.\d| ?(?:[kmg]i?b\b|bytes|char|pixels|px|images|items|tools|seconds|%|字))"
_GAP = r"(?:[^\d.;]){0,40}?"
_IS = r"(?: is| was| of| are| has)?(?: only| about| approximately| at least)?[ :=(\[]{1,4}"

_WINDOW = (
    r"\d \+ \d+ (?:= \d+ )?> #",
    r"# (?:tokens? )?(?:maximum|max\b(?! output)|token limit|(?:token )?context (?:length|window|size|limit))(?!:| is| of|=| \(?\d)",
    rf"(?:context (?:length|window|size|limit)|n ctx|model len(?:gth)?|seq(?:uence)? len(?:gth)?)(?: limit| size)?(?: tokens)?{_IS}#",
    rf"\bmax(?:imum)?(?: allowed| supported)? (?:input|prompt|total|num)(?: tokens?| length| len| size)*{_IS}#",
    r"range of (?:input|prompt)~\d+, ?#",
    r"(?:less than|fewer than|at most|up to|no more than|not exceed|<=?|supports?(?: only)?)(?: or equal to)? #",
    r"\b(?:limit|max|maximum|allowed|capacity)\b(?! exceeded)~#",
    r"(?:context (?:length|window|size)) (?:of|for) ~#",
    r"(?:>|exceeds?|(?:longer|greater|more|larger) than) #",
    r"(?:最大|上限|限制)~#",
)
_PROMPT = (
    r"# \+ \d+ (?:= \d+ )?>",
    r"# (?:tokens? )?(?:in|from|of|for) (?:the |your )?(?:text |input )?(?:messages|prompt|input)",
    r"(?<!is )(?<!only )(?<!most )(?<!max )(?<!maximum )(?<!limit of )(?<!maximum of )# (?:inputs?|prompt) tokens",
    r"(?:resulted in|contains?|request has|keep the first|n keep:|too long:|given:?|got|you (?:passed|sent|provided)|received)[ =:]{1,2}(?:at least |about |approximately )?#",
    rf"(?<!max )(?<!maximum )(?<!allowed )\b(?:inputs?|prompt|messages?|request|conversation)(?: tokens?| length| len| size| count| ids)*(?: \(length)?{_IS}#",
    r"^requested tokens \(#",
    r"#(?: tokens)?\)?,? (?:>|exceeds?|which exceeds|is (?:longer|greater|larger) than)",
    r"(?:current|actual)(?: length| size| tokens)?(?: is)?[ :=]{1,2}#",
)
_OUTPUT = (
    r"\d \+ # (?:= \d+ )?>",
    r"# (?:tokens? )?(?:in|for|of) (?:the )?(?:completion|output|generation)",
    r"(?:requested|and|\+|plus) # (?:output tokens|completion tokens|max_tokens)",
    rf"(?:max_tokens|(?:output|completion|new) tokens)(?: is too large| value)?{_IS}#",
)
_TOTAL = (
    r"total of (?:at least )?#",
    r"requested (?:about |up to )?# tokens",
)
_OUTPUT_CAP = (
    r"\d > #",
    r"(?:\[|between |from )\d(?: \(inclusive\))?(?:, ?| and | to )#",
    r"(?:at most|up to|less than|lower than|not exceed|no more than|<=?|≤)(?: or equal to)? #",
    r"\b(?:limit|max|maximum|allowed|cap|context (?:length|window)|model len)\b~#",
    r"(?:exceeds?|greater than|larger than|above|不能超过|不能大于|最大值?为?) ?#",
)


def _compile(phrases: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(phrase.replace("#", _COUNT).replace("~", _GAP), re.ASCII) for phrase in phrases]


# A number takes the first role that claims it.
_ROLES = [_compile(phrases) for phrases in (_OUTPUT, _TOTAL, _WINDOW[:5], _PROMPT, _WINDOW[5:])]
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
