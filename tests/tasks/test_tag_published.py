"""A published tagger, against Transformers' pipeline."""

import string

import pytest
import torch
import transformers

from heedful.checkpoints.opening import open_checkpoint
from heedful.tasks.tag.predict import tag

LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation + "£°™北"
TEXTS = [
    "CAFÉ  Lumière ships to São Tomé",
    "Apple™ paid £5m to O'Neil-Smith at 25°C.",
    "Del\u200bhi \u200b is 🙂 not 北京, says CAFE\u0301\nto தமிழ்",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *(f"##{letter}" for letter in CHARACTERS)]
    transformers.BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(
        vocab_size=len(tokens), id2label=dict(enumerate(LABELS)), initializer_range=0.5, **sizes
    )
    transformers.BertForTokenClassification(config).save_pretrained(folder)
    return folder


def test_entities_and_scores_are_the_pipelines(folder):
    pipeline = transformers.pipeline("ner", str(folder), aggregation_strategy="first")
    for text, result in zip(TEXTS, tag(open_checkpoint(folder), TEXTS), strict=True):
        expected = pipeline(text)
        assert len(expected) > 1
        assert [(found.label, found.start) for found in result.entities] == [
            (found["entity_group"], found["start"]) for found in expected
        ]
        assert [found.score for found in result.entities] == pytest.approx([e["score"] for e in expected], abs=1e-4)
        # The pipeline leaves a word's last combining mark out.
        assert [found.text.rstrip("\u0301\u0bcd") for found in result.entities] == [
            text[found["start"] : found["end"]] for found in expected
        ]


def test_words_are_whole_and_none_is_lost(folder):
    [result] = tag(open_checkpoint(folder), ["🙂Raghav \u200b CAFE\u0301 £5"])
    assert [word.text for word in result.words] == ["🙂", "Raghav", "\u200b", "CAFE\u0301", "£5"]
    assert (result.words[0].label, result.words[0].score) == ("O", 0)
