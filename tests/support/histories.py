"""Made-up histories. Sizes are in words, each of which the simulator counts as about one token."""

import random

WORDS = (
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "flint",
    "grove",
    "haze",
    "iris",
    "kelp",
    "loam",
    "moss",
)
TASK = "Find out why the nightly export fails."
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("read", "plan")]
MARKER = {"type": "ephemeral"}


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def text(words):
    return {"type": "text", "text": words}


def user(*content):
    return {"role": "user", "content": [text(part) if isinstance(part, str) else part for part in content]}


def assistant(*content):
    return {**user(*content), "role": "assistant"}


def call(n, name="read", **arguments):
    return {
        "type": "tool_use",
        "id": f"toolu_{n}",
        "name": name,
        "input": arguments or {"path": f"src/part_{n}.py"},
    }


def result(n, content, **fields):
    return {"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": content, **fields}


def image(data="QUFB", repeat=1):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data * repeat}}


def rounds(count, words=400, start=0):
    pairs = ((assistant(call(n)), user(result(n, prose(words, n)))) for n in range(start, start + count))
    return [message for pair in pairs for message in pair]


def tool_work(count, words=400):
    """A history that the free stages can shrink."""
    return [user(TASK), *rounds(count, words)]


def dialogue(turns, words=300):
    """A history that only a summary can shrink."""
    pairs = ((assistant(prose(words, n)), user(f"Question {n}: and then?")) for n in range(turns))
    return [user(TASK), *(message for pair in pairs for message in pair)]


def without_markers(value):
    if isinstance(value, dict):
        return {key: without_markers(part) for key, part in value.items() if key != "cache_control"}
    return [without_markers(part) for part in value] if isinstance(value, list) else value


def extends(later, earlier):
    """Whether one request's messages begin with all of another's."""
    first, second = earlier.body["messages"], later.body["messages"]
    return len(second) >= len(first) and all(
        a == b or without_markers(a) == without_markers(b) for a, b in zip(first, second, strict=False)
    )
