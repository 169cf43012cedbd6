from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.examples import Document, Labelled, Pair
from heedful.data.split import split
from heedful.errors import HeedfulError


def test_a_rare_label_gets_its_share():
    examples = [Labelled(f"text {n}", "urgent" if n < 10 else "routine") for n in range(500)]
    train, valid = split(examples, 0)
    assert Counter(example.label for example in valid) == {"routine": 49, "urgent": 1}
    assert split(examples, 0) == (train, valid) != split(examples, 1)


def test_validation_is_capped_and_still_has_every_label():
    examples = [Labelled(f"text {n}", str(n // 2) if n < 100 else "common") for n in range(30_000)]
    valid = split(examples, 0)[1]
    assert len(valid) == 1000
    assert len({example.label for example in valid}) == 51


def test_translations_of_one_source_stay_together():
    train, valid = split([Pair(f"Source {n // 5}", str(n)) for n in range(15)], 0)
    assert (len(train), len(valid), len({pair.source for pair in valid})) == (10, 5, 1)


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abc"))), st.integers(0, 9))
def test_nothing_is_lost_leaked_or_left_untrained(rows, seed):
    examples = [Labelled(str(text), label) for text, label in [*rows, ("x", "d"), ("y", "d")]]
    train, valid = split(examples, seed)
    assert Counter(train + valid) == Counter(examples)
    assert valid
    assert not {example.text for example in train} & {example.text for example in valid}
    assert {example.label for example in train} == {example.label for example in examples}


@pytest.mark.parametrize(("word", "count", "size"), [("a line", 2000, 840), ("नमस्ते", 400_000, 60_000)])
def test_whole_lines_of_a_text_are_held_out(word, count, size):
    lines = [f"{word} {number:06}\n" for number in range(count)]
    (train,), valid = split([Document("".join(lines))], 0)
    assert sorted(line for part in (train, *valid) for line in part.text.splitlines(True)) == lines
    assert sum(len(part.text.encode()) for part in valid) == pytest.approx(size, rel=0.02)


def test_the_passages_held_out_are_whole_documents_from_all_over_the_corpus():
    documents = [Document(f"Document number {number:05}") for number in range(40_000)]
    train, valid = split(documents, 0)
    assert Counter([*train, *valid]) == Counter(documents)
    assert {int(part.text[-5:]) // 5000 for part in valid} == set(range(8))


@given(st.lists(st.text("ab \n", max_size=200).map(lambda text: Document(f"a{text}b" * 20)), min_size=1, max_size=30))
def test_text_is_kept_whole(documents):
    train, valid = split(documents, 0)
    assert train and valid
    assert sorted("".join(part.text for part in train + valid)) == sorted("".join(part.text for part in documents))


@pytest.mark.parametrize(
    "examples", [[Document("short")], [Pair("a", "b"), Pair("A", "c")], [Labelled("a", "x"), Labelled("b", "y")]]
)
def test_too_little_data(examples):
    with pytest.raises(HeedfulError, match=r"[Tt]oo little"):
        split(examples, 0)


@pytest.mark.parametrize("sources", [3, 900])
def test_a_large_set_is_split_by_a_sample_without_a_leak(sources, monkeypatch):
    monkeypatch.setattr("heedful.data.split._MOST_CANDIDATES", 100)
    examples = [Pair(f"Source {n % sources}", str(n)) for n in range(2700)]
    train, valid = split(examples, 0)
    assert valid and Counter(train + valid) == Counter(examples)
    assert not {pair.source for pair in train} & {pair.source for pair in valid}
