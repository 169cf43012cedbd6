import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from heedful.text.tags import entity_spans, to_iob2

TAGS = st.lists(st.sampled_from(["O", *(f"{role}-{label}" for role in "BIES" for label in ("PER", "work-of-art"))]))


@given(TAGS)
def test_entities_are_those_of_seqeval(tags):
    assert entity_spans(tags) == [(label, first, last + 1) for label, first, last in get_entities(tags)]


@given(TAGS)
def test_iob2_keeps_the_entities_and_begins_each_with_b(tags):
    converted = to_iob2(tags)
    assert entity_spans(converted) == entity_spans(tags)
    assert sum(tag.startswith("B-") for tag in converted) == len(entity_spans(tags))


@pytest.mark.parametrize("tags", ["I-X I-X B-X O", "B-X I-X B-X O", "B-X E-X S-X O", "B-X L-X U-X O"])
def test_every_scheme_becomes_iob2(tags):
    assert to_iob2(tags.split()) == ("B-X", "I-X", "B-X", "O")


def test_a_run_of_one_bare_label_is_one_entity():
    tags = ("CITY", "CITY", "OTHER", "CITY", "PERSON", "O", "B")
    assert to_iob2(tags) == tags
    assert entity_spans(tags) == [("CITY", 0, 2), ("CITY", 3, 4), ("PERSON", 4, 5), ("B", 6, 7)]
