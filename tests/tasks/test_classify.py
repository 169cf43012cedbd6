from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score
from tiny import LABELLERS, random_network

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Labelled
from heedful.tasks.classify.metrics import evaluate
from heedful.tasks.classify.objective import ClassifyObjective
from heedful.tasks.classify.predict import classify
from heedful.tasks.results import Classification
from heedful.text.vocabulary import train_tokenizer

LABELS = ("Sport", "Food", "Music", "Work")
EXAMPLES = [
    Labelled(f"{who} {verb} {thing}", label)
    for who in ("we", "they", "you")
    for verb in ("like", "want")
    for thing, label in zip(("hockey", "rice", "songs", "files"), LABELS, strict=True)
]
TEXTS = [example.text for example in EXAMPLES]


def untrained(name="mean"):
    tokenizer = train_tokenizer(TEXTS, 300)
    return Checkpoint("classify", random_network(LABELLERS[name]), tokenizer, tokenizer, LABELS)


@pytest.mark.parametrize("name", ["mean", "cls", "last"])
def test_every_architecture_learns(name):
    checkpoint = untrained(name)
    objective = ClassifyObjective(checkpoint, EXAMPLES, 0.1)
    optimiser = torch.optim.Adam(checkpoint.network.parameters(), 0.01)
    for _ in range(40):
        optimiser.zero_grad()
        objective.loss(checkpoint.network, np.arange(len(objective.sizes))).backward()
        optimiser.step()
    assert objective.score(checkpoint.network).value == evaluate(checkpoint, EXAMPLES)["macro_f1"] == 1
    assert objective.sample(checkpoint.network) == "we like hockey → Sport"


def test_results_keep_their_places_beside_blank_and_long_texts():
    checkpoint = untrained()
    blank, _, result = classify(checkpoint, [" ", "rice " * 3000, TEXTS[0]])
    assert blank == Classification()
    assert result.scores == pytest.approx(classify(checkpoint, TEXTS[:1])[0].scores, abs=1e-5)
    assert sum(result.scores.values()) == pytest.approx(1)
    assert result.score == result.scores[result.label] == max(result.scores.values())
    assert classify(checkpoint, []) == []


def test_every_part_of_a_long_text_counts():
    texts = [" ".join("hockey" if word == place else "rice" for word in range(400)) for place in (-1, 0, 96, 250, 399)]
    plain, *changed = classify(untrained(), texts)
    assert all(abs(result.score - plain.score) > 1e-6 for result in changed)


def test_training_scores_a_long_text_as_prediction_does():
    checkpoint = untrained()
    examples = [Labelled(" ".join(TEXTS * 5), "Food"), Labelled("", "Food"), Labelled("rice " * 5000, "Work")]
    objective = ClassifyObjective(checkpoint, examples)
    expected = -np.log(classify(checkpoint, [examples[0].text])[0].scores["Food"])
    assert objective.loss(checkpoint.network, np.array([0])).item() == pytest.approx(expected, abs=1e-5)
    assert objective.left_out == {"the text is blank": 1}
    assert objective.sizes.max() <= 2000
    assert objective.sizes[1:].sum() >= 5000


def test_metrics_are_those_of_scikit_learn_and_name_an_unknown_label():
    checkpoint = untrained("last")
    examples = [*EXAMPLES[1:], Labelled("we want rain", "Weather")]
    gold = [example.label for example in examples]
    predicted = [result.label for result in classify(checkpoint, [example.text for example in examples])]
    report = evaluate(checkpoint, examples)
    assert 0 < report["accuracy"] == pytest.approx(accuracy_score(gold, predicted))
    assert report["macro_f1"] == pytest.approx(f1_score(gold, predicted, average="macro"))
    assert report["macro_f1"] == ClassifyObjective(checkpoint, examples).score(checkpoint.network).value
    assert (report["majority_baseline"], report["unknown_labels"]) == (0.25, ["Weather"])


@pytest.mark.parametrize("respell", [str.upper, lambda label: str(LABELS.index(label))])
def test_labels_given_in_another_case_or_by_number_are_matched_openly(respell):
    checkpoint = untrained()
    report = evaluate(checkpoint, [replace(example, label=respell(example.label)) for example in EXAMPLES])
    assert report["per_label"] == evaluate(checkpoint, EXAMPLES)["per_label"]
    assert report["labels_read_as"] == {respell(label): label for label in LABELS}
