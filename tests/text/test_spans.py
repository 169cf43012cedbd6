import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.text.sentences import sentence_spans
from heedful.text.words import word_spans

PROSE = st.lists(st.sampled_from([*'.।?"( \n\r\u2028\x1f🙂1', ". ", "\n\n", "Dr", "Go", "डॉ", "है"])).map("".join)


def sliced(text, spans):
    return [text[start:end] for start, end in spans]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("फूल, मैला। क्\u200dष \u091c\u093cरा", "फूल , मैला । क्\u200dष \u091c\u093cरा"),
        ("🙂Raghav's CAFE\u0301  ₹5", "🙂 Raghav ' s CAFE\u0301 ₹ 5"),
        ("👩🏽\u200d💻🇮🇳🇮🇳x❤️", "👩🏽\u200d💻 🇮🇳 🇮🇳 x ❤️"),
        ("在Delhi北京 a_b", "在 Delhi 北 京 a _ b"),
    ],
)
def test_words(text, words):
    assert sliced(text, word_spans(text)) == words.split(" ")


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_has_the_same_words_beside_other_scripts(text):
    assert word_spans(text) == word_spans(text + " é")[:-1]


@given(st.text() | PROSE)
def test_words_hold_everything_but_white_space(text):
    assert "".join(sliced(text, word_spans(text))) == "".join(text.split())


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("hi", "बस आ गई।|सब बैठ गए॥| डॉ. साहब 3.5 घंटे रुके।"),
        ("en", "Hello {user}, your fee rose from Rs. 4,200 to Rs. 5,050 for %d seats."),
        ("en", "🙂 See https://example.org/a?B=1.Then now.| Smt. Devi came!| Did Dr. Rao?"),
        ("en", "  1. Open it.| Close it |\n\nA heading|\r\nLast"),
        ("zh", "你好。|我是。"),
        (None, "One.| Two."),
    ],
)
def test_sentences(language, sentences):
    text = sentences.replace("|", "")
    assert sliced(text, sentence_spans(text, language)) == [part.strip() for part in sentences.split("|")]


@given(st.text() | PROSE, st.sampled_from(["en", "hi", "de"]))
def test_sentences_hold_everything_but_white_space_and_cross_no_line(text, language):
    sentences = sliced(text, sentence_spans(text, language))
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence.strip().splitlines() == [sentence] for sentence in sentences)
