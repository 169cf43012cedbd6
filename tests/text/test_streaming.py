import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.text.streaming import TextStream
from heedful.text.vocabulary import START


def streamed(tokenizer, prompt, continuation, stops=()):
    prompt_ids, ids = tokenizer.encode([prompt, prompt + continuation])
    assert ids[: len(prompt_ids)] == prompt_ids
    stream = TextStream(tokenizer, prompt_ids, stops)
    return [*map(stream.push, ids[len(prompt_ids) :]), stream.finish()], stream.stopped


@pytest.mark.parametrize("name", ["ours", "byte_level"])
def test_characters_that_arrive_by_bytes_come_out_whole(name, request):
    pieces, _ = streamed(request.getfixturevalue(name), "a", " नमस्ते 🙂\t\xad")
    assert "".join(pieces) == " नमस्ते 🙂\t\xad"
    assert "" in pieces[:-1]


def test_the_leading_space_is_kept_only_after_a_prompt(any_tokenizer):
    assert "".join(streamed(any_tokenizer, "a", " as a")[0]) == " as a"
    assert "".join(streamed(any_tokenizer, "", "as a")[0]) == "as a"


def test_a_start_token_is_no_prompt(ours):
    assert TextStream(ours, [START], []).push(ours.encode(["Raghav"])[0][0]) == "Raghav"


@given(st.text("<EN>D ", max_size=30), st.lists(st.sampled_from(["<END>", "<E>", "DD ", "N>"]), max_size=1))
def test_the_text_ends_before_the_stop_string(ours, text, stops):
    text = f" a{text}"
    pieces, stopped = streamed(ours, "a", text, stops)
    assert "".join(pieces) == (text.split(stops[0])[0] if stops else text)
    assert stopped == any(stop in text for stop in stops)


def test_held_text_is_released_at_the_limit(ours):
    pieces, stopped = streamed(ours, "a", " goes<EN", ["never", "<END>"])
    assert (pieces[-1], stopped) == ("<EN", False)
