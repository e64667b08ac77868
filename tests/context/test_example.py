from tests.context.example import PAGE, page


def test_the_documented_prompt_is_what_the_stages_produce():
    assert PAGE.read_text() == page(), "run `python -m tests.context.example`"
