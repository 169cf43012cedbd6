"""What holds for every kind of labeller, whatever the text."""

from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import LABELLERS, random_network

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.tasks.classify.predict import classify
from heedful.tasks.tag.predict import tag
from heedful.text.vocabulary import train_tokenizer

ODD = ["The bus is late " * 400, "z" * 3000, "", "🙂", "-----", "\0\u202e", "e" + "\u0301" * 500]
TEXTS = st.lists(
    st.sampled_from(["Raghav", " ", "\u095bमीन", "फूल", "CAFÉ", "🙂", ". ", "\n", "\U0001d400"]), min_size=1
)


def labeller(task, name):
    tokenizer = train_tokenizer(["Raghav is late, \u095bमीन फूल"] * 2, 300)
    return Checkpoint(task, random_network(LABELLERS[name]), tokenizer, tokenizer, ("O", "B-PER", "I-PER", "B-LOC"))


@pytest.fixture(scope="module")
def tagger():
    return labeller("tag", "tagger")


@given(TEXTS.map("".join))
def test_both_spellings_of_a_letter_get_the_same_tags_and_their_own_offsets(tagger, text):
    other = text.replace("\u095b", "\u091c\u093c")
    one, two = (result.words for result in tag(tagger, [text, other]))
    assert [word.label for word in one] == [word.label for word in two]
    assert [text[word.start : word.end].replace("\u095b", "\u091c\u093c") for word in one] == [
        other[word.start : word.end] for word in two
    ]


def test_a_text_is_labelled_the_same_alone_and_beside_long_and_odd_ones(tagger):
    text, classifier = "Raghav is late, फूल.", labeller("classify", "mean")
    alone, beside = tag(tagger, [text])[0], tag(tagger, [*ODD, text])[-1]
    assert [astuple(word) for word in beside.words] == [pytest.approx(astuple(word), abs=1e-5) for word in alone.words]
    alone, beside = classify(classifier, [text])[0], classify(classifier, [*ODD, text])[-1]
    assert beside.scores == pytest.approx(alone.scores, abs=1e-5)
