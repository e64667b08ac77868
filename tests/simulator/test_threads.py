import anthropic
import pytest

from spillway.simulator import Say
from tests.simulator.talk import MODEL, ask, call, user, words


@anthropic.beta_async_tool
async def read(path: str) -> str:
    """Read a file."""
    return words(500)


def run(client, **options):
    return client.beta.messages.tool_runner(
        model=MODEL, max_tokens=2000, system="Be brief.", tools=[read], messages=[user("Go")], **options
    ).until_done()


@pytest.mark.parametrize("stream", [False, True])
async def test_the_tool_runner_sends_only_new_turns(sim, client, stream):
    sim.script(*(Say([call(f"c{number}", path="x")]) for number in range(3)))
    sim.model = lambda body: Say(f"{len(body['messages'])} messages")
    final = await run(client, stream=stream, thinking={"type": "adaptive"})
    assert final.content[-1].text == "7 messages"
    assert [seen.body["thread"]["type"] for seen in sim.requests] == ["create", *["continue"] * 3]
    assert {len(seen.body["messages"]) for seen in sim.requests} == {1}


async def test_held_history_counts_against_the_window(sim, client):
    sim.window = 1200
    sim.script(*(Say([call(f"c{number}", path="x")]) for number in range(3)))
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        await run(client)


async def test_a_reply_is_continued_once_by_its_owner_with_the_same_system(client):
    first = await ask(client, extra_body={"thread": {"type": "create"}})
    thread = {"thread": {"type": "continue", "previous_message_id": first.id}}

    async def refusal(client, **options):
        with pytest.raises(anthropic.APIStatusError) as caught:
            await ask(client, extra_body=thread, **options)
        return caught.value.error_code

    assert await refusal(client.with_options(api_key="other")) == "thread_not_found"
    assert await refusal(client, system="New") == "thread_fingerprint_mismatch"
    await ask(client, extra_body=thread)
    assert await refusal(client) == "thread_already_continued"
