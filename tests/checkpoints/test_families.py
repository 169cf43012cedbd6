"""Every family against Transformers: scores, attention weights, cached steps, tokens and the export."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from published import ENCODERS, ENGLISH, HINDI, WRITERS, edit_json, publish
from safetensors.torch import load_file, save_file
from tiny import LABELLERS, random_network

from heedful.blocks.cache import Cache
from heedful.blocks.probe import Probe, Site
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.export import export
from heedful.checkpoints.folder import save
from heedful.checkpoints.opening import open_checkpoint
from heedful.errors import HeedfulError
from heedful.tasks.classify.predict import classify
from heedful.tasks.translate.predict import translate
from heedful.training.head_config import head_config

SOURCE, TARGET = list(range(10, 31)), list(range(60, 43, -1))
TEXTS = [*ENGLISH, "  ＴＨＥ  dog's\tcafé ", "school Ω in ΩΩ Delhi"]

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    made = {}

    def make(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            made[name] = publish(name, folder), folder
        theirs, folder = made[name]
        return open_checkpoint(folder), theirs, folder

    return make


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=5e-5, rtol=1e-4)


def our_scores(network, probe=None):
    source, target = Tokens.of([SOURCE]), Tokens.of([TARGET])
    if network.config.decoder:
        return network.head(network(target, source if network.config.encoder else None, probe))
    output = network(source, probe)
    return output.states if network.config.kind == "encoder" else output


def their_scores(model, config):
    source, target = torch.tensor([[*config.before, *SOURCE, *config.after]]), torch.tensor([TARGET])
    if config.kind == "encoder":
        output = model.base_model(source, output_attentions=True)
        return output.last_hidden_state[0], output
    inputs = {"decoder_input_ids": target} if config.kind == "encoder-decoder" else {}
    output = model(source if config.encoder else target, **inputs, output_attentions=True)
    return {"classifier": output.logits, "tagger": output.logits[0, 1:-1]}.get(config.kind, output.logits[0]), output


def reload(folder):
    [architecture] = transformers.AutoConfig.from_pretrained(folder).architectures
    kind = getattr(transformers, architecture)
    model, report = kind.from_pretrained(folder, attn_implementation="eager", output_loading_info=True)
    assert not report["unexpected_keys"] and not report["mismatched_keys"]
    assert all(name.startswith("pooler.") for name in report["missing_keys"])  # a bare encoder's, which we never read
    return model


@pytest.mark.parametrize("name", WRITERS | ENCODERS)
def test_the_same_scores_and_attention_weights(name, published):
    ours, theirs, _ = published(name)
    config, probe = ours.network.config, Probe()
    expected, output = their_scores(theirs, config)
    assert_close(our_scores(ours.network, probe), expected)

    if config.kind == "encoder-decoder":
        attentions = {
            ("encoder", "self"): output.encoder_attentions,
            ("decoder", "self"): output.decoder_attentions,
            ("decoder", "cross"): output.cross_attentions,
        }
    else:
        attentions = {("decoder" if config.decoder else "encoder", "self"): output.attentions}
    for (stack, kind), layers in attentions.items():
        assert len(layers) == getattr(config, stack).layers
        for layer, weights in enumerate(layers):
            assert_close(probe.records[Site(stack, layer, kind, "weights")][0], weights)


@pytest.mark.parametrize("name", WRITERS)
@torch.no_grad()
def test_the_same_scores_from_cached_steps(name, published):
    ours, theirs, _ = published(name)
    network, cache = ours.network, Cache()
    network.join(cache, Tokens.of([SOURCE if network.config.encoder else []]))
    steps = [TARGET[:4], *([token] for token in TARGET[4:])]
    states = torch.cat([network.step(cache, np.array(ids), np.array([len(ids)])) for ids in steps])
    assert_close(network.head(states), their_scores(theirs, network.config)[0])


@pytest.mark.parametrize("name", ["gpt2", "t5", "bart", "marian", "marian-separate", "bert-bare", "xlmroberta-bare"])
def test_the_same_tokens_from_old_vocabulary_files_and_from_the_export(name, published, tmp_path):
    ours, _, folder = published(name)
    export(ours, tmp_path)
    config, texts = ours.network.config, TEXTS + [">>hin<< Raghav goes"] * name.startswith("marian")
    for place in (folder, tmp_path):
        theirs = transformers.AutoTokenizer.from_pretrained(place)
        assert [[*config.before, *row, *config.after] for row in ours.tokenizer.encode(texts)] == theirs(
            texts
        ).input_ids
        if name.startswith("marian"):
            rows = ours.target_tokenizer.encode(HINDI)
            assert [[*row, *config.ends] for row in rows] == theirs(text_target=HINDI).input_ids
            assert ours.target_tokenizer.decode(rows) == HINDI
            assert ours.languages == ("en", "hi")


@pytest.mark.parametrize("name", WRITERS | ENCODERS)
def test_the_export_of_a_saved_model_has_the_same_scores_there_and_here(name, published, tmp_path):
    ours, _, _ = published(name)
    save(ours, tmp_path / "saved")
    export(open_checkpoint(tmp_path / "saved"), tmp_path / "exported")
    assert_close(our_scores(ours.network), their_scores(reload(tmp_path / "exported"), ours.network.config)[0])
    again = open_checkpoint(tmp_path / "exported")
    assert (again.network.config, again.labels, again.decoding) == (ours.network.config, ours.labels, ours.decoding)
    assert torch.equal(our_scores(again.network), our_scores(ours.network))


@pytest.mark.parametrize("task", ["tag", "classify"])
@pytest.mark.parametrize(
    "name", ["bert-bare", "bert-classify", "distilbert-masked", "roberta-tag", "xlmroberta-masked"]
)
def test_a_new_head_is_exported_with_its_labels(name, task, published, tmp_path):
    start, _, _ = published(name)
    labels = ("1", "10", "2", "NA", "शहर")
    tuned = replace(start, task=task, labels=labels, network=random_network(head_config(start, task, len(labels))))
    export(tuned, tmp_path)
    theirs = reload(tmp_path)
    assert theirs.config.id2label == dict(enumerate(labels))
    assert_close(our_scores(tuned.network), their_scores(theirs, tuned.network.config)[0])


def test_an_exported_mean_leaves_out_padding(published, tmp_path):
    start, _, _ = published("roberta-tag")
    tuned = replace(
        start, task="classify", labels=tuple("abc"), network=random_network(head_config(start, "classify", 3))
    )
    export(tuned, tmp_path)
    batch = transformers.AutoTokenizer.from_pretrained(tmp_path)(ENGLISH, return_tensors="pt", padding=True)
    assert not batch.attention_mask.all()
    ours = tuned.network(Tokens.of(tuned.tokenizer.encode(ENGLISH)))
    assert_close(ours, reload(tmp_path)(**batch).logits)
    assert_close(ours, open_checkpoint(tmp_path).network(Tokens.of(tuned.tokenizer.encode(ENGLISH))))


def test_several_labels_a_text_are_scored_as_by_the_pipeline_and_exported(tmp_path):
    publish("bert-classify", tmp_path / "theirs", {"problem_type": "multi_label_classification"})
    ours = open_checkpoint(tmp_path / "theirs")
    assert ours.thresholds == (0.5,) * len(ours.labels)
    ours = replace(ours, thresholds=(0.0, *[1.0] * (len(ours.labels) - 1)))
    export(ours, tmp_path / "exported")
    [result] = classify(open_checkpoint(tmp_path / "exported"), ENGLISH[:1])
    [theirs] = transformers.pipeline("text-classification", str(tmp_path / "exported"))(ENGLISH[:1], top_k=None)
    assert result.scores == pytest.approx({entry["label"]: entry["score"] for entry in theirs}, abs=1e-5)
    assert result.labels == [ours.labels[0]]


@pytest.mark.parametrize("beam", [1, 4])
def test_marian_writes_the_same_text_under_its_generation_settings(beam, published, tmp_path):
    start, _, _ = published("marian")
    size = start.target_tokenizer.size
    banned = (1, 2, *range(size, start.network.config.writer.vocabulary))
    ours = replace(start, decoding=replace(start.decoding, beam=beam, banned=banned, max_tokens=12, no_repeat_ngram=2))
    export(ours, tmp_path)
    theirs, tokenizer = reload(tmp_path), transformers.AutoTokenizer.from_pretrained(tmp_path)
    written = theirs.generate(**tokenizer(ENGLISH, return_tensors="pt", padding=True))
    results = translate(open_checkpoint(tmp_path), ENGLISH, raw=True)
    assert all(result.text for result in results)
    assert [result.text.strip() for result in results] == tokenizer.batch_decode(written, skip_special_tokens=True)


def test_what_transformers_cannot_hold_is_not_exported(published, tmp_path):
    start, _, _ = published("bert-classify")
    with pytest.raises(HeedfulError, match="from scratch"):
        export(replace(start, origin={}, network=random_network(LABELLERS["mean"])), tmp_path / "out")
    with pytest.raises(HeedfulError, match="cannot be exported"):
        export(replace(start, network=random_network(replace(start.network.config, readout="mean"))), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_export_replaces_an_earlier_one_only_when_asked_and_wholly(published, tmp_path):
    export(replace(published("marian")[0], chat_template="old"), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    newer = published("gpt2")[0]
    with pytest.raises(HeedfulError, match="not empty"):
        export(newer, tmp_path)
    export(newer, tmp_path, overwrite=True)
    again = open_checkpoint(tmp_path)
    assert again.chat_template is None and again.tokenizer.encode(TEXTS) == newer.tokenizer.encode(TEXTS)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_writer_takes_no_label_head(published):
    with pytest.raises(HeedfulError, match="start from an encoder"):
        head_config(published("gpt2")[0], "tag", 3)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("bart", {"tie_word_embeddings": False}),
        ("marian", {"tie_word_embeddings": False}),
        ("t5", {"tie_word_embeddings": False}),
        ("t5", {"feed_forward_proj": "gated-relu"}),
        ("t5", {"feed_forward_proj": "gated-gelu", "dense_act_fn": "gelu"}),
        ("t5", {"feed_forward_proj": "gelu", "is_gated_act": True}),
    ],
)
def test_less_usual_settings_give_the_same_scores_also_when_saved_and_exported(name, changes, tmp_path):
    theirs = publish(name, tmp_path / "model", changes)
    ours = open_checkpoint(tmp_path / "model")
    save(ours, tmp_path / "saved")
    export(ours, tmp_path / "exported")
    exported = type(theirs).from_pretrained(tmp_path / "exported", attn_implementation="eager")
    for model in (theirs, exported):
        assert_close(
            our_scores(open_checkpoint(tmp_path / "saved").network), their_scores(model, ours.network.config)[0]
        )


def test_an_untied_head_beside_one_shared_table_is_read_as_transformers_4_wrote_it(tmp_path):
    publish("marian", tmp_path)
    expected = our_scores(open_checkpoint(tmp_path).network)
    tensors = {name: tensor.clone() for name, tensor in load_file(tmp_path / "model.safetensors").items()}
    save_file(tensors | {"lm_head.weight": tensors["model.shared.weight"].clone()}, tmp_path / "model.safetensors")
    edit_json(tmp_path / "config.json", tie_word_embeddings=False)
    assert_close(our_scores(open_checkpoint(tmp_path).network), expected)


@pytest.mark.parametrize(
    ("name", "file", "changes"),
    [
        ("bert-bare", "tokenizer_config", {"do_lower_case": False}),
        ("bert-bare", "tokenizer_config", {"strip_accents": False}),
        ("gpt2", "tokenizer_config", {"add_bos_token": True}),
        ("roberta-bare", "special_tokens_map", {"mask_token": {"content": "<mask>", "lstrip": True}}),
    ],
)
def test_a_tokenisers_options_are_followed_and_exported(name, file, changes, tmp_path):
    folder = tmp_path / "model"
    publish(name, folder)
    if name == "bert-bare":  # a tokenizer.json that says otherwise
        transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    edit_json(folder / f"{file}.json", **changes)
    ours = open_checkpoint(folder)
    export(ours, tmp_path / "exported")
    config = ours.network.config
    rows = [[*config.before, *row, *config.after] for row in ours.tokenizer.encode(TEXTS)]
    for place in (folder, tmp_path / "exported"):
        assert rows == transformers.AutoTokenizer.from_pretrained(place)(TEXTS).input_ids
