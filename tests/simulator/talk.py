"""Short ways to write requests."""

MODEL = "claude-sonnet-5-6"


def user(*content):
    return message("user", content)


def assistant(*content):
    return message("assistant", content)


def message(role, content):
    return {"role": role, "content": [text(part) if isinstance(part, str) else part for part in content]}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def call(id, **input):
    return {"type": "tool_use", "id": id, "name": "read", "input": input}


def result(id, content="done", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def words(count):
    """Text of exactly `count` tokens."""
    return " word" * count


async def ask(client, *messages, max_tokens=2000, model=MODEL, **options):
    messages = list(messages) or [user("Hello")]
    return await client.messages.create(model=model, max_tokens=max_tokens, messages=messages, **options)


async def ask_streaming(client, *messages, max_tokens=2000, **options):
    messages = list(messages) or [user("Hello")]
    async with client.messages.stream(
        model=MODEL, max_tokens=max_tokens, messages=messages, **options
    ) as stream:
        return await stream.get_final_message()
