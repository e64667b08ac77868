import anthropic
import pytest

from tests.simulator.talk import ask, assistant, call, result, text, user, words

SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
PLAIN, MARKED = user(words(1997)), user(text(words(1997), cache_control=SHORT))


async def charged(client, *messages, **options):
    """Uncached, written and read tokens."""
    usage = (await ask(client, *messages, **options)).usage
    return usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens


async def test_nothing_is_cached_without_a_marker_or_below_the_minimum(client):
    for _ in range(2):
        assert await charged(client, PLAIN) == (2000, 0, 0)
        assert await charged(client, user(words(97)), cache_control=SHORT) == (100, 0, 0)


async def test_a_marker_writes_and_a_later_one_reads(sim, client):
    more = assistant(words(7)), user(words(7))
    assert await charged(client, MARKED, *more) == (20, 2000, 0)
    assert await charged(client, PLAIN, *more, cache_control=SHORT) == (0, 20, 2000)
    assert await charged(client, PLAIN, *more, cache_control=SHORT, system="Edited") == (0, 2021, 0)
    assert (sim.bill["cache_creation_input_tokens"], sim.bill["cache_read_input_tokens"]) == (4041, 2000)


@pytest.mark.parametrize(("blocks", "read"), [(20, 2000), (21, 0)])
async def test_the_lookback_is_twenty_blocks(client, blocks, read):
    await ask(client, MARKED)
    assert (await charged(client, PLAIN, user(*["more"] * blocks), cache_control=SHORT))[2] == read


@pytest.mark.parametrize(("marker", "ttl"), [(SHORT, 300), (LONG, 3600)])
async def test_entries_expire_unless_used(sim, client, marker, ttl):
    for now, read in ((0, 0), (ttl - 1, 2000), (2 * ttl - 2, 2000), (3 * ttl, 0)):
        sim.cache.clock = lambda now=now: now
        assert (await charged(client, PLAIN, cache_control=marker))[2] == read


async def test_each_credential_and_model_has_its_own(client):
    await ask(client, MARKED)
    assert await charged(client, MARKED, model="other") == (0, 2000, 0)
    assert await charged(client.with_options(api_key="other"), MARKED) == (0, 2000, 0)


async def test_four_markers_at_most_counting_nested_and_automatic_ones(client):
    nested = result("a", [text("done", cache_control=SHORT)])
    history = MARKED, MARKED, MARKED, assistant(call("a")), user(nested, "Go on")
    await ask(client, *history)
    with pytest.raises(anthropic.BadRequestError, match=r"A maximum of 4 blocks .* Found 5"):
        await ask(client, *history, cache_control=SHORT)


async def test_longer_lifetimes_come_first(client):
    await ask(client, MARKED, system=[text("Rules", cache_control=LONG)])
    with pytest.raises(anthropic.BadRequestError, match="must not come after"):
        await ask(client, MARKED, user(text("Rules", cache_control=LONG)))
