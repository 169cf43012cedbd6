from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score
from tiny import LABELLERS, random_network

from heedful.blocks.layout import Layout
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Tagged
from heedful.tasks.results import Tagging
from heedful.tasks.tag.gold import tag_labels
from heedful.tasks.tag.metrics import evaluate
from heedful.tasks.tag.objective import TagObjective
from heedful.tasks.tag.paths import best_valid_tags
from heedful.tasks.tag.predict import tag
from heedful.text.tags import to_iob2
from heedful.text.vocabulary import train_tokenizer


def tagged(line):
    return Tagged(*zip(*(word.split("/") if "/" in word else (word, "O") for word in line.split()), strict=True))


EXAMPLES = [
    tagged("Raghav/B-PER went to Navi/B-LOC Mumbai/I-LOC ."),
    tagged("The bus is late ."),
    tagged("The bus went to दिल्ली/B-LOC ."),
    tagged("@sana/B-PER is late , Raghav/B-PER ."),
]
LABELS = tag_labels(EXAMPLES)


def untrained(name="tagger", **changes):
    tokenizer = train_tokenizer([" ".join(example.words) for example in EXAMPLES] * 2, 300)
    config = replace(LABELLERS[name], labels=len(LABELS))
    config = replace(config, encoder=replace(config.encoder, **changes))
    return Checkpoint("tag", random_network(config), tokenizer, tokenizer, LABELS)


@pytest.fixture(scope="module")
def trained():
    """With no layers, a word's tag does not depend on its neighbours, so any text has a known answer."""
    checkpoint = untrained(layers=0)
    objective = TagObjective(checkpoint, EXAMPLES)
    optimiser = torch.optim.Adam(checkpoint.network.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        objective.loss(checkpoint.network, np.arange(len(objective.sizes))).backward()
        optimiser.step()
    return checkpoint


def test_labels_allow_for_a_corpus_word_of_several_parts():
    assert LABELS == ("O", "B-LOC", "I-LOC", "B-PER", "I-PER")
    assert tag_labels([tagged("a/CITY b/OTHER")]) == ("OTHER", "CITY")


def test_raw_text_is_tagged_as_the_corpus_was(trained):
    [result] = tag(trained, ["@sana  went to Navi Mumbai,दिल्ली."])
    found = [(entity.text, entity.label, entity.start) for entity in result.entities]
    assert found == [("@sana", "PER", 0), ("Navi Mumbai", "LOC", 15), ("दिल्ली", "LOC", 27)]
    objective = TagObjective(trained, EXAMPLES)
    assert objective.score(trained.network).value == 1
    assert objective.sample(trained.network).endswith("→ Raghav PER, Navi Mumbai LOC")


@pytest.mark.parametrize("filler", ["The bus is late. ", "The bus is late "])
def test_a_name_anywhere_in_a_long_text_is_found_once(trained, filler):
    places = [0, 17, 18, 23, 24, 211, 400]
    results = tag(trained, [f"{filler * place}Navi Mumbai {filler * (400 - place)}" for place in places])
    for place, result in zip(places, results, strict=True):
        assert [(entity.text, entity.start) for entity in result.entities] == [("Navi Mumbai", place * len(filler))]


def test_a_long_example_teaches_each_word_once():
    checkpoint = untrained("tagger-bert")
    objective = TagObjective(checkpoint, [tagged("Raghav/B-PER went " * 300), Tagged((), ())])
    assert objective.sizes.max() <= checkpoint.network.config.input_limit
    assert np.bincount(objective.batch(np.arange(len(objective.sizes)))[1] + 1).tolist()[1:] == [300, 0, 0, 300]
    assert objective.loss(checkpoint.network, np.arange(len(objective.sizes))).isfinite()
    assert sum(objective.left_out.values()) == 1


@pytest.fixture(scope="module")
def random_tagger():
    return untrained()


@given(st.lists(st.text(max_size=120), max_size=4))
def test_any_text_gets_valid_tags_and_true_offsets(random_tagger, texts):
    for text, result in zip(texts, tag(random_tagger, texts), strict=True):
        assert all(span.text == text[span.start : span.end] for span in result.words + result.entities)
        assert "".join(word.text for word in result.words) == "".join(text.split())
        tags = tuple(word.label for word in result.words)
        assert to_iob2(tags) == tags


def test_a_blank_text_has_an_empty_result(random_tagger):
    assert tag(random_tagger, ["", " \n"]) == [Tagging(), Tagging()]


@pytest.mark.parametrize("seed", range(5))
def test_the_chosen_tags_are_the_best_valid_ones(seed):
    logs, texts = np.random.default_rng(seed).normal(size=(9, len(LABELS))), Layout.of([4, 0, 1, 4])
    expected = []
    for start, end in pairwise([0, *texts.ends]):
        paths = product(range(len(LABELS)), repeat=end - start)
        valid = [path for path in paths if to_iob2(tags := tuple(LABELS[number] for number in path)) == tags]
        expected += max(valid, key=lambda path: sum(logs[start + word, number] for word, number in enumerate(path)))
    assert best_valid_tags(logs, texts, LABELS).tolist() == expected


def test_metrics_are_those_of_seqeval_and_name_an_unknown_label(trained):
    examples = [*EXAMPLES[:3], tagged("Raghav/B-LOC went to Navi/B-LOC Mumbai bus/B-ORG दिल्ली/B-LOC late/B-PER")]
    gold = [list(example.tags) for example in examples]
    predicted = [
        [word.label for word in result.words] for result in tag(trained, [" ".join(e.words) for e in examples])
    ]
    report = evaluate(trained, examples)
    assert 0 < report["f1"] == pytest.approx(f1_score(gold, predicted))
    assert report["precision"] == pytest.approx(precision_score(gold, predicted))
    assert [scores["f1"] for scores in report["per_label"].values()] == pytest.approx(
        f1_score(gold, predicted, average=None, zero_division=0)
    )
    assert report["confusions"] == [{"gold": "LOC", "predicted": "PER", "count": 1}]
    assert report["unknown_labels"] == ["ORG"]
    assert TagObjective(trained, examples).score(trained.network).value == report["f1"]
