import random
import string
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from heedful.errors import HeedfulError
from heedful.text.tokenizer import Tokenizer
from heedful.text.vocabulary import CLS, END, START, train_tokenizer

AWKWARD = st.lists(st.sampled_from([" ", "  ", "\t", "\n", "\r", "▁", "<end>", "<0x41>", "<0xE0>", "a", "़", "\0"]))


@given(st.text() | AWKWARD.map("".join))
@example(" leading and trailing  ")
@example("unseen: 🙂 ழ")
def test_ours_is_lossless_up_to_nfc(ours, text):
    rows = ours.encode([text])
    assert unicodedata.normalize("NFC", ours.decode(rows)[0]) == unicodedata.normalize("NFC", text)
    assert not {START, END, CLS} & set(rows[0])


def test_devanagari_words_stay_whole_and_distinct(ours):
    words = ["फूल", "फल", "मेला", "मैला", "दिल्ली"]
    assert [ours.pieces(row) for row in ours.encode(words)] == [[f" {word}"] for word in words]
    assert ours.encode(["\u095b"]) == ours.encode(["\u091c\u093c"])


def test_indentation_is_one_token(ours):
    assert ours.pieces(ours.encode(["x\n        return"])[0]) == [" x", "\n", " " * 7, " return"]


def test_a_small_size_gives_characters(corpus):
    tokenizer = train_tokenizer(corpus, 0)
    assert tokenizer.pieces(tokenizer.encode(["goes है"])[0]) == list(" goes है")


def test_training_is_repeatable_and_keeps_to_the_size():
    chance = random.Random(0)
    texts = ["".join(chance.choices(string.ascii_lowercase + "   ", k=80)) for _ in range(300)]
    first, second = train_tokenizer(texts, 600), train_tokenizer(texts, 600)
    assert first.size == 600
    assert first.backend.to_str() == second.backend.to_str()


def test_loaded_is_saved(ours, corpus, tmp_path):
    ours.save(tmp_path / "tokenizer.json")
    assert Tokenizer.load(tmp_path / "tokenizer.json").encode(corpus) == ours.encode(corpus)
    with pytest.raises(HeedfulError, match="absent"):
        Tokenizer.load(tmp_path / "absent.json")


def test_words_are_encoded_as_inside_a_sentence(any_tokenizer):
    words = ["ab", "a", "ab", "bas"]
    first, whole = any_tokenizer.encode(["a", " ".join(["a", *words])])
    assert first + [token for row in any_tokenizer.encode_words(words) for token in row] == whole


@pytest.mark.parametrize("name", ["byte_level", "unigram"])
def test_a_special_spelling_is_text_unless_asked(name, request):
    tokenizer = request.getfixturevalue(name)
    end = tokenizer.backend.token_to_id("</s>")
    assert tokenizer.decode(tokenizer.encode(["a</s>"])) == ["a</s>"]
    assert tokenizer.encode(["a</s>"], special=True)[0][-1] == end
    [(ids, offsets)] = tokenizer.encode_with_offsets(["a</s>"])
    assert end not in ids
    assert len(ids) == len(offsets)


def test_lost_characters_are_counted(ours, word_piece, unigram):
    assert ours.unwritable(["ழ {\u200d"]) == {}
    assert word_piece.unwritable(["Raghav ழழ", "a\u200d"]) == {"ழ": 2, "\u200d": 1}
    assert unigram.unwritable(["a {b}"]) == {"{": 1, "}": 1}


def test_labels_name_special_tokens_and_bytes(ours):
    assert ours.pieces([START, *ours.encode(["é"])[0]]) == ["<start>", " ", "\\xc3", "\\xa9"]


def test_half_a_surrogate_pair_is_refused_plainly(ours):
    with pytest.raises(HeedfulError, match="not valid Unicode"):
        ours.encode(["caf\udce9"])
