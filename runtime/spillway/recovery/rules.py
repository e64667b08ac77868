"""What errors say, as data. A new wording is one line.

Phrases are regular expressions over normalised text (see `wording`), codes included. `~` stands for a few
words within one sentence; it is bounded, which keeps matching linear. `classify` ranks the groups.
"""

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases).replace("~", r"(?:[^.;]|\.(?! )){0,70}?"), re.ASCII)


_INPUT = r"\b(?:prompts?|inputs?|messages|conversation|history|context(?! deadline| cancel))\b"
_WINDOW = (
    r"(?:context[ -](?:window|length|size|limit|capacity|tokens)|\bn(?:um)? ctx"
    r"|model(?:'s)? (?:max(?:imum)? )?(?:input )?len(?:gth)?\b|model(?:'s)? context"
    r"|max(?:imum)? (?:allowed )?(?:context|seq(?:uence)? len|(?:prompt|input) (?:length|tokens?)))"
)
# A token in the singular is usually a credential.
_TOKENS = r"\b(?:tokens|token (?:count|limit|length|size|num|number|budget))\b"
_TOO_BIG = r"too (?:long|large|big)"
_EXCEEDS = (
    rf"(?:exceed|(?:longer|larger|greater|more|bigger|higher) than|(?:over|above) (?:the|max|limit)"
    rf"|beyond|surpass|overflow|\d\)? >=? |{_TOO_BIG})"
)
_AT_MOST = r"(?:(?:less|fewer|lower|smaller) (?:than|or equal)|at most|up to|<=|≤)"
_OUTPUT = (
    r"(?:max_tokens|max(?:imum)? tokens (?:must|should|value|param|you requested)"
    r"|(?:output|completion|new|generation) (?:tokens?|length|limit)|max(?:imum)? output)"
)
_PLUS = r"(?:\+|\bplus|\band|combined with) (?:the |requested |\d+ ){0,3}"
_MEDIA = r"\b(?:images?|pdfs?|documents?|media(?! type)|screenshots?)\b"

# Money and policy: neither waiting nor shrinking helps, whatever the status says.
REFUSED = _any(
    r"(?:spend(?:ing)?|cost|credit|budget|billing(?: hard)?) (?:limit|cap|threshold)",
    r"insufficient (?:\w+ )?(?:quota|balance|credits?|funds)",
    r"\b(?:credits?|balance)\b~(?:too low|exhausted|depleted|insufficient|not enough|used up)",
    r"\b(?:more|out of|no|enough|available|included) credits|can only afford|positive balance",
    r"billing (?:error|denied|not active)|payment (?:is )?required|arrearage|overdue",
    r"(?<!token )(?<!context )budget (?:has been )?exceeded|exceeded budget|exceeded current quota error",
    r"(?:organization|monthly|specified (?:workspace )?api) usage limit|^usage limit reached$",
    r"(?:extra usage|usage credits) (?:is |are )?required|out of extra usage",
    r"(?:account|organization)~(?:suspended|disabled|deactivated)|access terminated",
    r"content (?:filter|policy|management policy)|responsible ?ai ?policy|\bflagged\b|data inspection failed",
    r"(?:余额|额度)已?(?:不足|用尽|耗尽|用完)|欠费",
)
# These mean an empty balance, unless the limit is one that refills: throttles advertise paid plans too.
QUOTA_SPENT = _any(
    r"exceeded your current quota",
    r"(?:add|purchase) credits|recharge|top[ -]up|upgrade to a paid|key with a higher|充值",
)
QUOTA_REFILLS = _any(
    r"resource (?:has been )?exhausted|quota exceeded for metric",
    r"retry in|per[ -](?:min|day)|rate limit (?:reached|exceeded)",
)

STALE_THINKING = _any(
    r"bound to a different conversation",
    r"thinking~cannot be modified",
    r"(?:invalid|corrupted)~signature~thinking",
    r"(?:thinking|thought)~signature~(?:invalid|not valid|mismatch|verif|field required)",
    r"(?:invalid|corrupted) (?:thinking|thought) signature",
    r"invalid data in redacted thinking",
)

THROTTLED = _any(
    r"\brate[ -]?limit|\brate (?:exceeded|increased)|request rate|throttl|too many (?:\w+ )?requests",
    r"(?:tokens?|requests?|calls?) ?(?:per|/) ?(?:sec|min|hour|day|week|month)|\b[io]?[tr]p[mdh]\b",
    r"per[ -](?:min|hour|day)|too (?:quickly|frequent)|slow down",
    r"concurren(?:t|cy)~(?:limit|exceed)|(?:many|maximum) concurrent",
    r"quota~(?:exceed|exhaust|reached)|(?:exceed|exhaust|reached)~quota",
    r"(?:usage|daily|hourly|weekly|monthly|plan|\d-hour) (?:\w+ ){0,2}(?:limit|allowance|allocation|budget)",
    r"limit~resets?\b",
    r"too many (?:tokens|connections), please wait",
    r"resource (?:has been )?exhausted",
    r"限流|频率|速率限制|并发|过于频繁|请求数限制|使用上限|每[分日天]",
)

TOO_MANY_BYTES = _any(
    rf"(?:{_EXCEEDS}|limit|max)~(?:\bbytes|\d ?(?:[kmg]i?b|megabytes|bytes))\b",
    rf"\d ?(?:bytes|[kmg]i?b)\b~(?:{_EXCEEDS}|limit|max)",
    r"(?:entity|payload|body|content|request|file|image|pdf|document)(?: size)? (?:is )?too (?:large|big)",
    rf"(?:payload|body|file|request|image) (?:size|length)~{_EXCEEDS}",
    r"request exceeds the maximum (?:allowed )?size",
    r"max(?:imum)? (?:request |body |payload ){1,2}(?:size|length)",
    r"message larger than max|too many~\bbytes",
    r"failed to (?:buffer|read) (?:the )?request body",
    r"请求体(?:过大|太大)",
)
IN_PIXELS = _any(r"pixels|\d ?px\b|dimension|resolution")
# The server's own shortage, which it describes in bytes and context lengths.
OUT_OF_MEMORY = _any(r"out of memory|(?:system|gpu|available) memory|(?:failed|unable|tried) to allocate")

MEDIA = _any(
    rf"{_MEDIA}~(?:{_EXCEEDS}|too small|dimensions|pixels|invalid|not valid|corrupt|password|be empty)",
    rf"{_MEDIA}~(?:(?:not|n't) (?:be )?(?:supported|processed|decoded|match)|unsupported|only supported)",
    rf"(?:could not|cannot|unable to|failed to) (?:process|decode|download|fetch|load|read)~{_MEDIA}",
    rf"(?:too many|too much|not support|not a valid) {_MEDIA}",
    rf"(?:invalid|unsupported|malformed) (?:base64 |input )?{_MEDIA}",
    rf"(?:maximum of|at most|up to|more than) \d+ {_MEDIA}",
    r"\.(?:image|document|pdf)\.source\b",
    r"图片~(?:过大|格式|解析|超)",
)

# A limit on one field, or on a number of things. Dropping history would not lift it.
_FIELD = r"(?:name|id|description|schema|stop|enum|metadata|url|uri|headers?|key|pattern|grammar|path)"
FIELD_LIMIT = _any(
    r"(?:string|array|list)(?: is)? (?:too long|above max length)",
    r"(?:string|list|array) (?:should have|has|must contain) at most",
    rf"\b{_FIELD}\b\]?:?(?: \w+){{0,3}} {_EXCEEDS}",
    r"too many (?:tools|functions|stop|cache|properties|items|inputs)",
    r"(?:number of|(?:maximum of|at most|more than) \d+) (?:tools|functions|blocks|items|inputs)",
    r"\d char(?:acter)?s",
    r"(?:budget|reasoning|thinking|cached) tokens|thinking budget|logprobs|logit bias",
    r"(?:requires|needs|must (?:have|contain)) more than \d",
    r"batch size",
)

NAMES_WINDOW = _any(_WINDOW, r"prompt is too long", r"\d context\b", r"上下文")
NAMES_TOKENS = _any(_TOKENS, _WINDOW)
NAMES_INPUT = _any(_INPUT, r"request has", r"输入")
NAMES_OUTPUT = _any(_OUTPUT)

INPUT_PLUS_OUTPUT = _any(
    rf"{_INPUT}~{_PLUS}{_OUTPUT}~(?:{_EXCEEDS}|must)",
    rf"{_OUTPUT}~{_PLUS}{_INPUT}~(?:{_EXCEEDS}|must)",
)
OUTPUT_CAP = _any(
    rf"{_OUTPUT}~(?:{_EXCEEDS}|{_AT_MOST}|too high|limited|> \d|(?:limit|maximum) (?:is|of))",
    rf"{_OUTPUT}~(?:range|between|[\[(]\d, ?\d)",
    rf"(?:{_EXCEEDS}|{_AT_MOST}|range of)~{_OUTPUT}",
    r"max_tokens~(?:范围|超过|不能大于|最大)",
)
# The opposite complaint, which lowering `max_tokens` would make worse.
OUTPUT_TOO_SMALL = _any(
    r"max_tokens~(?:(?:must|should) be (?:greater|larger|at least|positive)|below min)(?!.{0,30}less)"
)

# The subject is the prompt, even where the sentence goes on to mention the output.
PROMPT_TOO_LONG = _any(r"\b(?:prompt|input) (?:is )?too long")
OVERFLOW_CODE = _any(
    r"context (?:length|window|size|limit) exceeded|context overflow|exceed context size",
    r"(?:prompt|input) too long|prompt tokens exceeded|tokens limit reached",
)
OVERFLOW = _any(
    rf"{_INPUT}(?: (?:length|text|tokens?|size))? (?:is |was |are |has grown )?{_TOO_BIG}",
    rf"(?:{_EXCEEDS}|(?:not|n't) fit|reached|ran out of|{_AT_MOST})~{_WINDOW}",
    rf"{_WINDOW}~(?:exceed|overflow|is full|reached|not enough|too small)",
    rf"{_INPUT}~{_EXCEEDS}~(?:max(?:imum)?|length) (?:allowed |supported )?(?:length|limit)",
    rf"{_INPUT} (?:length|size)~{_EXCEEDS}",
    rf"{_TOKENS}~{_EXCEEDS}",
    rf"{_EXCEEDS}~{_TOKENS}",
    rf"{_INPUT}~{_AT_MOST} \d+ tokens",
    r"too many (?:input |prompt |total )?tokens|context (?:overflow|is full)",
    r"(?:reduce|shorten) (?:the|your) (?:length of (?:the|your) )?(?:messages|prompt|input|conversation)",
    r"range of (?:input|prompt) (?:length|tokens?)|input length should be",
    # vLLM's own default for the parameter, which is the window less the prompt.
    r"max_tokens must be at least 1, got -\d\d",
    r"(?:上下文|输入|提示词|对话|prompt|tokens?)~(?:超长|过长|太长|超出|超过|超限)",
    r"(?:超出|超过)~(?:上下文|最大长度|token)",
    r"supports only \d+ (?:tokens of )?context",
    r"(?:コンテキスト|トークン)~超え",
    r"(?:dépasse|excede|supera)~(?:de contexte|de contexto)",
)

TRANSIENT_CODE = _any(r"^(?:overloaded|timeout|server) error$")
TRANSIENT = _any(
    r"overload|high (?:demand|load|traffic)|capacity|\bbusy\b|unavailable|not ready|loading",
    r"timed? ?out|deadline|context cancell?ed",
    r"\b(?:connect(?:ion)?|network|socket|upstream|gateway|transport|tls|ssl|dns|sse)\b",
    r"econn|epipe|etimedout|broken pipe|unreachable|disconnect|\beof\b|fetch failed|error sending request",
    r"(?:stream|response)(?:ed|ing)?\b~(?:ended|closed|error|interrupted|failed|terminated|aborted)",
    r"premature|incomplete (?:stream|response|chunk)|unexpected(?:ly| end| error)|terminated|crashed|exited",
    r"internal ?(?:server )?(?:error|exception|failure)|server (?:had an )?error|^api error$",
    r"try (?:your request )?again|\bretry\b|temporar|transient",
    r"繁忙|超时|稍后(?:再|重)试|网络错误|负载",
)
INVALID_REQUEST = _any(
    r"invalid (?:request|argument|param|api key)|bad request|validation|malformed input|reformat",
    r"authentication|unauthorized|permission|not found|not supported|not valid",
)
