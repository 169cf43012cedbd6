"""The benchmark's own arithmetic and plumbing. No peer is installed or timed here."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from seqeval.metrics import f1_score
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.inference.engines.encoding import Encoder, sorted_batches
from benchmarks.inference.limits import Machine, Network
from benchmarks.inference.quality import entity_f1, quality
from benchmarks.inference.report import markdown
from benchmarks.inference.rounds import contenders
from benchmarks.inference.worker import Run, Worker
from benchmarks.inference.workloads import WORKS, Job, join_entities, read_examples, read_inputs

TAGS = st.sampled_from(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


@pytest.fixture
def checkpoint(tmp_path):
    vocabulary = {piece: index for index, piece in enumerate(["?", "in", "Del", "##hi", "New"])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = {"id2label": {0: "O", 1: "B-LOC", 2: "I-LOC"}, "n_layer": 1, "n_embd": 4}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file({"wte.weight": np.zeros((25, 4)), "h.0.mlp.weight": np.zeros((4, 5))}, tmp_path / "model.safetensors")
    return tmp_path


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 40)), st.integers(1, 100))
def test_batches_hold_every_input_once_within_the_budget(lengths, tokens):
    batches = sorted_batches(lengths, tokens)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= tokens for batch in batches)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1), max_size=4))
def test_entity_f1_is_seqevals(sentences):
    sides = [[["B-PER"], *([pair[side] for pair in sentence] for sentence in sentences)] for side in (0, 1)]
    entities = [[join_entities([(i, i + 1, tag) for i, tag in enumerate(tags)]) for tags in side] for side in sides]
    assert entity_f1(*entities) == pytest.approx(100 * f1_score(*sides))


def test_a_word_takes_its_first_pieces_tag_and_results_keep_their_order(checkpoint):
    scores_of_piece = np.eye(3)[[0, 0, 2, 0, 1]]
    results = Encoder(checkpoint, "tag").predict(
        ["in", "in New Delhi"], 100, lambda batches: [scores_of_piece[batch["input_ids"]] for batch in batches]
    )
    assert results == [[], [[3, 12, "LOC"]]]


def test_gold_entities_are_character_spans_in_the_models_scheme(tmp_path):
    folder = tmp_path / "ner" / "ewt-nested"
    folder.mkdir(parents=True)
    (folder / "test.conll").write_text("New\tB-LOC\tO\nDelhi\tI-LOC\tO\n\nIndian\tB-LOCderiv\tO\n\n")
    assert read_examples("tag", tmp_path, "test") == [("New Delhi", [[0, 9, "LOC"]]), ("Indian", [[0, 6, "MISC"]])]


@pytest.mark.parametrize("name", ["gpt2-sampled", "gpt2-greedy", "smollm2"])
def test_a_single_stream_never_sees_a_prompt_twice(name):
    inputs = read_inputs(WORKS[name], Path())
    seen = inputs.warm_up + [text for number in range(3) for text in inputs.of_round(WORKS[name], number)]
    assert len(set(seen)) == len(seen)


def test_greedy_agreement_ends_at_the_first_difference():
    scores = quality(WORKS["gpt2-greedy"], [["abXd", 4]], [], [["abcd", 4], ["not reached", 4]])
    assert scores == {"agreement": 50}


def test_only_slow_peers_leave_after_a_round():
    assert contenders({"heedful": 1, "a": 100, "b": 70, "c": 30}) == ["heedful", "a", "b"]
    assert contenders({"heedful": 1000, "a": 100}) == ["heedful", "a"]


def test_a_stream_reads_every_matrix_once_for_each_token(checkpoint):
    network = Network(replace(WORKS["gpt2-greedy"], new_tokens=10), checkpoint)
    shares = network.shares(["in New"], Run([["", 10]], 1.0, 0, 0), Machine("", 1, 1.0, 1.0))
    assert shares == {"bandwidth": 10 * 120, "int8 peak": 2 * (11 * 20 + 10 * 100)}
    assert network.allowed_bytes(["in New"]) == pytest.approx(1.3 * 120 + 12 * 8 * 4)


def test_the_ratio_is_to_the_fastest_peer_and_a_miss_is_marked():
    def engine(speed):
        return {"speed": speed, "rounds": [{"speed": speed}], "quality": {}, "idle_bytes": 0, "peak_bytes": 0}

    engines = {"heedful": engine(300), "llamacpp": engine(100), "openvino": engine(200)}
    work = {"title": "W", "unit": "u", "target": 2, "engines": engines, "shares": {"bandwidth": 0.5, "int8 peak": 0.1}}
    report = markdown({"machine": vars(Machine("CPU", 2, 5e10, 2e12)), "works": {"w": work}})
    assert "| W | 300 u | OpenVINO 200 | 1.50× | 2×, **missed** | 50% of bandwidth |" in report


def test_an_engine_that_dies_is_reported_with_its_last_words():
    job = Job(WORKS["sst2-file"], Path(), Path(), 1)
    with Worker(Path(sys.executable), "absent", job) as worker, pytest.raises(RuntimeError, match="No module named"):
        worker.run(["text"])
