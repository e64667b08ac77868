"""What errors say, as data. A new wording is one line.

Phrases are regular expressions over normalised text (see `wording`), codes included. `~` stands for a few
words within one sentence; it is bounded, which keeps matching linear. `classify` ranks the groups.
"""

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases).replace("~", r"(?:[^.;]|\.(?! )){0,70}?"), re.ASCII)


_INPUT = r"\b(?:prompts?|inputs?|messages|conversation|history|context(?! deadline| cancel))\b"
_WINDOW = (
    r"(?:context[ -](?:window|length|size|limit|capacity)|\bn ctx|model(?:'s)? (?:max(?:imum)? )?len(?:gth)?\b"
    r"|max(?:imum)? (?:context|seq(?:uence)? len|(?:prompt|input) (?:length|tokens?)))"
)
_EXCEEDS = r"(?:exceed|(?:longer|larger|greater|more|bigger) than|over the|beyond|surpass|overflow|\d > \d)"
_TOO_BIG = r"too (?:long|large|big)"
_OUTPUT = (
    r"(?:max_tokens|(?:output|completion) tokens?|max(?:imum)? (?:output|new tokens)|output (?:length|limit))"
)
_MEDIA = r"\b(?:images?|pdfs?|documents?|media|screenshots?)\b"

# Money and policy: neither waiting nor shrinking helps, whatever the status says.
REFUSED = _any(
    r"spend(?:ing)? (?:limit|cap)",
    r"insufficient (?:\w+ )?(?:quota|balance|credits?|funds)",
    r"(?:credits?|balance)\b~(?:too low|exhausted|depleted|insufficient|not enough|used up)",
    r"(?:more|out of|no|enough|all available) credits|can only afford|positive balance",
    r"billing (?:error|hard limit|not active)|payment required|arrearage|exceeded current quota error",
    r"budget (?:has been )?exceeded|exceeded budget|specified (?:workspace )?api usage limits",
    r"(?:extra usage|usage credits) (?:is |are )?required|out of extra usage",
    r"content (?:filter|policy|management policy)|responsible ?ai ?policy|\bflagged\b|data inspection failed",
    r"余额不足|欠费|额度不足|额度已用尽",
)
# OpenAI means an empty balance by this; Gemini means a throttle, and says when it ends.
QUOTA_SPENT = _any(r"exceeded your current quota")
QUOTA_REFILLS = _any(r"resource (?:has been )?exhausted|retry in|per (?:min|day)|quota exceeded for metric")

STALE_THINKING = _any(
    r"bound to a different conversation",
    r"thinking~cannot be modified",
    r"(?:invalid|corrupted)~signature~thinking",
    r"(?:thinking|thought)~signature~(?:invalid|not valid|mismatch|verif|field required)",
    r"(?:invalid|corrupted) (?:thinking|thought) signature",
    r"invalid data in redacted thinking",
)

THROTTLED = _any(
    r"rate[ -]?limit|throttl|too many (?:concurrent )?requests",
    r"(?:tokens?|requests?) ?(?:per|/) ?(?:sec|min|hour|day|week|month)|per[ -]min|\b[io]?[tr]p[mdh]\b",
    r"concurren(?:t|cy)~(?:limit|exceed)|(?:many|maximum) concurrent",
    r"quota~(?:exceed|exhaust|reached)|(?:exceed|exhaust|reached)~quota",
    r"(?:usage|daily|hourly|weekly) (?:token )?limit",
    r"too many tokens, please wait",
    r"resource (?:has been )?exhausted|slow down",
    r"限流|频率|速率限制|并发|过于频繁",
)

TOO_MANY_BYTES = _any(
    rf"(?:{_EXCEEDS}|{_TOO_BIG}|limit|max)~\d ?(?:bytes|[kmg]i?b|megabytes)\b",
    rf"\d ?(?:bytes|[kmg]i?b)\b~(?:{_EXCEEDS}|limit|max)",
    rf"(?:entity|payload|body|content|request|file|image|pdf|document)(?: size)? (?:is |was )?too (?:large|big)",
    rf"(?:payload|body|file) (?:size|length)~{_EXCEEDS}",
    r"request exceeds the maximum (?:allowed )?(?:size|number of bytes)",
    r"max(?:imum)? (?:request |body |payload )+(?:size|length)",
    r"buffer the request body",
    r"请求体过大",
)
OUT_OF_MEMORY = _any(r"out of memory|(?:system|gpu|available) memory|allocate")

MEDIA = _any(
    rf"{_MEDIA}~(?:{_EXCEEDS}|{_TOO_BIG}|too small|dimensions|pixels|invalid|not valid|corrupt|password|empty)",
    rf"{_MEDIA}~(?:(?:not|n't) (?:be )?(?:supported|processed|decoded|match)|unsupported|only supported)",
    rf"(?:could not|cannot|unable to|failed to) (?:process|decode|parse|download|fetch|load|read)~{_MEDIA}",
    rf"(?:too many|too much|invalid|unsupported|malformed|not support|(?:maximum of|at most|up to) \d+) (?:\w+ )?{_MEDIA}",
    r"\.(?:image|document|pdf)\.source\b",
)

# A limit on one field, or on a number of things. Dropping history would not lift it.
FIELD_LIMIT = _any(
    r"(?:string|array|list)(?: is)? (?:too long|above max length)",
    r"(?:string|list|array|value) (?:should have|has|must contain) at most",
    rf"\b(?:name|id|description|schema|stop|enum|metadata|url|uri|headers?|key|pattern|grammar)\b\]?:?(?: \w+){{0,3}} (?:{_TOO_BIG}|{_EXCEEDS})",
    r"too many (?:tools|functions|stop|cache|properties|items|inputs)",
    r"(?:number of|maximum of \d+|at most \d+|more than \d+) (?:tools|functions|blocks|items|inputs)",
    r"\d char(?:acter)?s",
    r"budget tokens|thinking budget",
    r"batch size",
)
NAMES_WINDOW = _any(_WINDOW, r"prompt is too long", r"上下文")
NAMES_TOKENS = _any(r"\btokens?\b", _WINDOW)

INPUT_PLUS_OUTPUT = _any(
    rf"{_INPUT}~(?:\+|\bplus\b|\band\b) (?:the |requested )*{_OUTPUT}~(?:{_EXCEEDS}|must|{_TOO_BIG})",
    rf"{_OUTPUT}~(?:\+|\bplus\b|\band\b) (?:the )?{_INPUT}~(?:{_EXCEEDS}|must|{_TOO_BIG})",
)
OUTPUT_CAP = _any(
    rf"{_OUTPUT}~(?:{_EXCEEDS}|{_TOO_BIG}|too high|less than|at most|<=|range|between|above (?:the )?max)",
    rf"(?:{_EXCEEDS}|range of|at most|up to)~{_OUTPUT}",
    r"max_tokens~(?:范围|超过|不能大于|最大)",
    r"maximum tokens you requested exceeds",
    r"max_tokens~expected a value",
)
# The opposite complaint, which lowering `max_tokens` would make worse.
OUTPUT_TOO_SMALL = _any(r"max_tokens~(?:must be (?:greater|at least|positive)|below min|>= ?\d)")

OVERFLOW_CODE = _any(
    r"context (?:length|window|size|limit) exceeded|context overflow|exceed context size",
    r"(?:prompt|input) too long|prompt tokens exceeded|tokens limit reached",
)
OVERFLOW = _any(
    rf"\b(?:prompt|input|conversation|context|history|messages)(?: (?:length|text|tokens?|size))? (?:is |was |are )?{_TOO_BIG}",
    rf"(?:{_EXCEEDS}|{_TOO_BIG}|not fit|n't fit|reached|ran out of)~{_WINDOW}",
    rf"{_WINDOW}~(?:exceed|overflow|is full|reached|not enough|too small)",
    rf"{_INPUT}~{_EXCEEDS}~(?:\btokens?\b|max(?:imum)? (?:allowed )?length)",
    rf"{_INPUT}~\btokens?\b~(?:{_EXCEEDS}|{_TOO_BIG})",
    rf"{_INPUT} (?:length|size)~{_EXCEEDS}",
    rf"{_TOO_BIG}~\d tokens",
    r"(?:exceed|over the)~token limit|token limit (?:was |is |has been )?exceeded",
    r"too many (?:input |prompt |total )?tokens|context overflow",
    r"(?:reduce|shorten) the (?:length of the )?(?:messages|prompt|input)",
    r"range of (?:input|prompt) (?:length|tokens?)",
    r"inputs? must have less than \d+ tokens",
    r"(?:上下文|输入|提示词?|prompt|tokens?)~(?:超长|过长|超出|超过|超限)",
    r"(?:超出|超过)~(?:上下文|最大长度|token)",
)

TRANSIENT = _any(
    r"overload|high demand|(?:at|over|no|insufficient) capacity|\bbusy\b|unavailable|not ready|is loading",
    r"timed? ?out|deadline|context cancell?ed",
    r"connection (?:\w+ )?(?:error|reset|refused|closed|aborted|lost|failed)|econn|socket hang up|broken pipe",
    r"internal (?:server )?(?:error|exception)|server (?:had an )?error|^api error$|bad gateway|no healthy upstream",
    r"disconnect|unexpected eof|network error|fetch failed|stream (?:ended|closed|error|interrupted)",
    r"try again (?:later|in|shortly)|(?:please|can) retry|temporar",
    r"繁忙|超时|稍后(?:再|重)试",
)
INVALID_REQUEST = _any(
    r"invalid (?:request|argument)|authentication|permission|not found|bad request|validation"
)
