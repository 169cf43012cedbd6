from dataclasses import replace

import numpy as np
import pytest
from corpora import TINY, examples
from seqeval.metrics import f1_score

import heedful
from heedful.data.examples import Tagged
from heedful.tasks.tag.balance import balanced
from heedful.tasks.tag.objective import TagObjective


@pytest.fixture(scope="module")
def tagger():
    return heedful.train("tag", examples("tag"), steps=30, quiet=True, config=TINY)


def judged(tagger, count, lean):
    """Validation examples, and noisy scores for them that favour the outside tag by `lean`."""
    checkpoint = tagger.checkpoint
    valid = TagObjective(checkpoint, [Tagged(*example) for example in examples("tag", count, 1)])
    truths = np.eye(len(checkpoint.labels))[valid.word_targets]
    scores = 2.5 * truths + np.random.default_rng(0).normal(0, 0.6, truths.shape)
    scores[:, checkpoint.labels.index("O")] += lean
    return valid, scores.astype(np.float32)


@pytest.mark.parametrize("lean", [-2, 2])
def test_the_penalty_opposes_a_lean_and_raises_f1(tagger, lean):
    valid, scores = judged(tagger, 300, lean)
    penalty = balanced(tagger.checkpoint, valid, scores).decoding.outside_penalty
    before, after = (
        f1_score([*map(list, valid.gold.tags)], valid.gold.as_given(valid.gold.words.choose(scores, each)[0]))
        for each in (0, penalty)
    )
    assert penalty * lean > 0 and after > before


def test_a_few_entities_leave_no_penalty(tagger):
    old = replace(tagger.checkpoint, decoding=replace(tagger.checkpoint.decoding, outside_penalty=0.5))
    assert balanced(old, *judged(tagger, 20, 2)).decoding.outside_penalty == 0


def test_a_saved_penalty_changes_the_tags_and_no_probability(tagger, tmp_path):
    text = "Asha red cat Pune"
    tagger.save(tmp_path / "tagger")
    config = tmp_path / "tagger" / "config.json"
    config.write_text(config.read_text().replace('"outside_penalty": 0.0', '"outside_penalty": 50.0'))
    plain, eager = tagger.tag(text).words, heedful.load(tmp_path / "tagger").tag(text).words
    assert "O" in {word.label for word in plain} - {word.label for word in eager}
    for first, second in zip(plain, eager, strict=True):
        assert (
            second.score == pytest.approx(first.score, abs=0.02) if first.label == second.label else second.score < 0.5
        )
