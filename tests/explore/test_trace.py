import copy
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from published import publish

import heedful
from heedful import HeedfulError, Model
from heedful.cli.explore import explore
from heedful.explore import figure, page, ranking, recording, runs
from heedful.explore.edits import Block, Replace, SwitchOff, switch_off
from heedful.explore.packing import Budget
from heedful.explore.passages import Passage

TEXT = "Raghav goes to bus school"


def traced(model, text=TEXT, **options):
    return model.trace(text, **({"max_tokens": 4} if model.task in ("generate", "translate") else {}) | options)


def word_effects(trace):
    return {word.text: effect for word, effect in trace.rank_words(step=0)}


def held(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.DOTALL)[1])


def test_a_trace_agrees_with_the_task(model):
    trace = traced(model)
    if model.task == "generate":
        assert trace.output == model.generate(TEXT, max_tokens=4, temperature=0).text
    elif model.task == "translate":
        assert trace.output == model.translate(TEXT, max_tokens=4, raw=True).text
    elif model.task == "classify":
        assert dict(trace.top()) == pytest.approx(model.classify(TEXT).scores, abs=1e-5)
    elif model.task == "tag":
        words = model.tag(TEXT).words
        assert [(step.about, model.labels[step.chosen]) for step in trace.steps] == [(w.text, w.label) for w in words]
        assert trace.chances == pytest.approx([word.score for word in words], abs=1e-5)
    else:
        assert trace.steps == []


def test_every_site_is_labelled_and_attention_follows_its_formula(model):
    trace = traced(model)
    for site in trace.sites:
        array = trace[site]
        assert all(len(labels) == array.shape[array.axes.index(axis)] for axis, labels in array.labels.items())
        if site.tensor == "weights":
            values, messages = (trace[(*site[:3], name)].values for name in ("values", "messages"))
            values = values.repeat(len(array.values) // values.shape[1], 1)
            np.testing.assert_allclose(np.einsum("hqk,khw->qhw", array.values, values), messages, atol=1e-4)
            by_word = trace.attention(site.layer, stack=site.stack, kind=site.kind, words=True)
            np.testing.assert_allclose(by_word.values.sum(1), 1, atol=1e-5)


def test_every_architecture_saves_a_whole_page_and_a_figure(model, tmp_path):
    trace = traced(model, "to <b> &", **({"max_tokens": 1} if model.task in ("generate", "translate") else {}))
    trace.save(tmp_path / "page.html")
    assert held((tmp_path / "page.html").read_text(encoding="utf-8"))["leftOut"] == []
    trace.save(tmp_path / "figure.svg")
    assert {"<", "&"} <= set(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())


@pytest.mark.parametrize("name", ["gpt2", "llama", "t5", "bart", "marian-separate", "bert-tag", "roberta-classify"])
def test_published_families_show_the_weights_of_transformers(name, tmp_path):
    reference = publish(name, tmp_path)
    trace = traced(heedful.load(tmp_path, precision="float32"), "Raghav goes to school.")
    config, ids = trace.checkpoint.network.config, trace.run.ids.tolist()
    if config.encoder and config.decoder:
        inputs = {
            "input_ids": [*config.before, *ids, *config.after],
            "decoder_input_ids": [config.start, *trace.run.written],
        }
    else:
        inputs = {"input_ids": [*config.before, *ids, *(trace.run.written if config.decoder else config.after)]}
    theirs = reference(**{key: torch.tensor([row]) for key, row in inputs.items()}, output_attentions=True)
    kind = "cross" if len(inputs) == 2 else "self"
    expected = theirs["cross_attentions" if kind == "cross" else "attentions"][-1][0, 1]
    np.testing.assert_allclose(trace.attention(trace.patterns[-1].layers - 1, 1, kind=kind), expected, atol=1e-4)
    assert held(page.saved(trace, Budget(5_000_000, work=1)))["leftOut"] == ["the rankings of heads and words"]


def test_a_head_that_is_off_stays_off_while_writing(tiny):
    model = tiny("decoder-llama")
    network = copy.deepcopy(model.network)
    with torch.no_grad():
        network.stack.layers[0].attention.out.weight[:, :18] = 0
    cut = Model.of(replace(model.original(), network=network), precision="float32").trace(TEXT, max_tokens=8)
    off = model.trace(TEXT, max_tokens=8, edits=[SwitchOff(0, head) for head in range(3)])
    assert off.run.written == cut.run.written != model.trace(TEXT, max_tokens=8).run.written
    np.testing.assert_allclose(off.probabilities, cut.probabilities, atol=1e-5)


@pytest.mark.parametrize("name", ["decoder", "pooled-prefix", "prefix-decoder", "rnn-attention"])
def test_a_head_given_its_own_messages_changes_nothing(tiny, name):
    plain = traced(tiny(name), beam=1)
    kind = "cross" if name == "rnn-attention" else "self"
    own = plain["decoder", 0, kind, "messages"][:, 0]
    same, other = (plain.edited(Replace(0, 0, messages, "decoder", kind)) for messages in (own, own[::-1] * 9))
    np.testing.assert_allclose(same.probabilities, plain.probabilities, atol=1e-5)
    np.testing.assert_allclose(other["decoder", 0, kind, "messages"][0, 0], own[-1] * 9)


def test_a_blocked_token_has_no_effect(tiny):
    one, other = (traced(tiny("grafted"), f"Raghav {word} school", edits=[Block(1)]) for word in ("goes", "to"))
    assert len(one.tokens["encoder"]) == 4
    np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-5)


@pytest.mark.parametrize("name", ["decoder-llama", "transformer", "pooled-prefix", "rnn-attention", "cls", "tagger"])
def test_rankings_equal_one_run_for_each_removal(tiny, name, monkeypatch):
    monkeypatch.setattr(ranking, "TOKENS_AT_ONCE", 45)
    monkeypatch.setattr(runs, "_DISTRIBUTIONS_AT_ONCE", 2)
    options = {"output": " in Delhi"} if tiny(name).task in ("generate", "translate") else {}
    trace = tiny(name).trace(TEXT, **options)

    def change(other):
        return other.probabilities[-other.run.answers, trace.answer[0].chosen] - trace.chances[0]

    for head, effect in trace.rank_heads(step=0):
        assert effect == pytest.approx(change(trace.edited(switch_off(head))), abs=1e-5)
    shorter = tiny(name).trace(TEXT.replace(" bus", ""), **options)
    assert word_effects(trace)["bus"] == pytest.approx(change(shorter), abs=1e-5)


def test_edits_stay_with_their_tokens_when_a_word_is_left_out(tiny):
    messages = np.random.default_rng(0).normal(size=(5, 6))
    trace = tiny("mean").trace("Raghav goes to school in", edits=[Block(3), Replace(0, 1, messages)])
    shorter = tiny("mean").trace("Raghav to school in", edits=[Block(2), Replace(0, 1, messages[[0, 2, 3, 4]])])
    expected = shorter.probabilities[0, trace.steps[0].chosen] - trace.chances[0]
    assert word_effects(trace)["goes"] == pytest.approx(expected, abs=1e-6)


def test_an_edited_trace_samples_with_the_same_random_numbers(tiny):
    trace = tiny("decoder").trace(TEXT, max_tokens=6, temperature=2)
    assert trace.edited().run.written == trace.run.written


def test_a_writer_with_several_end_tokens_shows_the_one_that_it_wrote(tiny):
    network, checkpoint = copy.deepcopy(tiny("decoder").original().network), tiny("decoder").original()
    [step] = tiny("decoder").trace(TEXT).answer
    network.config = replace(network.config, ends=(1, step.chosen))
    trace = Model.of(replace(checkpoint, network=network), precision="float32").trace(TEXT, max_tokens=3)
    assert (trace.output, trace.answer) == ("", [step])


def test_layers_that_do_not_fit_are_computed_again(tiny, monkeypatch):
    whole = traced(tiny("transformer"), edits=[SwitchOff(0, 1, "encoder")])
    expected = {site: whole[site].values for site in whole.sites}
    monkeypatch.setattr(recording, "PAGE_BYTES", 1)
    paged = whole.edited()
    assert len(set(paged.recording.pages.values())) == 5
    for site in reversed(paged.sites):
        np.testing.assert_array_equal(paged[site], expected[site])


@given(st.text(min_size=1, max_size=20))
def test_words_cover_every_token_once(tiny, text):
    tokenizer = tiny("decoder").original().tokenizer
    [ids] = tokenizer.encode([text])
    words = Passage.of(tokenizer, ids, {}).words
    assert [place for word in words for place in range(word.start, word.stop)] == list(range(len(ids)))


def test_bytes_and_pieces_become_words_and_are_aligned(tiny):
    trace = tiny("transformer").trace("Raghav's 'café' 3.14.", output="राघव पढ़ता है।")
    assert trace.words == {
        "encoder": ["Raghav's", "'", "café", "'", "3.14", ".", "[end]"],
        "decoder": ["[शुरू]", "राघव", "पढ़ता", "है", "।"],
    }
    assert trace.run.name(trace.steps[-1].chosen) == "[समाप्त]"
    written = trace.run.passages["decoder"].words[2]
    assert written.stop - written.start > 1
    steps = trace.attention(1, kind="cross")[written.start - 1 : written.stop - 1]
    by_word = trace.attention(1, kind="cross", words=True)
    assert by_word[1, -1] == pytest.approx(steps[:, -1].mean())  # the row "राघव → पढ़ता"
    looked = by_word[:-1, :-1].argmax(1)
    assert trace.alignment().links == [(source, target) for target, source in enumerate(looked)]
    read_back = trace.attention(0, kind="cross")[written.start : written.stop].sum(0)
    looked = [read_back[word.start : word.stop].sum() for word in trace.alignment().source]
    assert trace.alignment(0, shift=1).links[1] == (np.argmax(looked), 1)


@pytest.mark.parametrize("name", ["transformer", "grafted", "prefix-decoder", "rnn-attention"])
def test_each_word_of_a_translation_is_linked_to_the_text_and_never_to_its_prefix(tiny, name):
    alignment = tiny(name).trace("Raghav goes", output="राघव जाता है", prefix="in Delhi: ").alignment()
    assert [word.text for word in alignment.source] == ["Raghav", "goes"]
    assert [target for _, target in alignment.pairs] == ["राघव", "जाता", "है"]


def test_a_figure_shortens_long_words_and_gives_the_pooled_vector_nothing_to_write(tiny):
    trace = tiny("pooled-prefix").trace("x" * 60, output="राघव")
    texts = set(ElementTree.fromstring(figure.draw(trace, **figure.opening_choice(trace))).itertext())
    assert "x" * 24 + "…" in texts
    assert {text for text in texts if text.startswith("→")} == {"→ राघव", "→ [समाप्त]"}


def test_the_command_refuses_wrong_options_before_it_reads_a_model(tmp_path):
    with pytest.raises(HeedfulError, match="saved as a page"):
        explore(str(tmp_path / "absent"), "text", tmp_path / "page.png")
    with pytest.raises(HeedfulError, match="--reference needs a text"):
        explore(str(tmp_path / "absent"), reference="राघव")


@pytest.mark.parametrize("output", ["ing", " in Delhi", "\n\nto"])
def test_a_given_continuation_is_kept_as_typed(tiny, output):
    assert tiny("decoder").trace("Raghav goes", output=output).output == output


def test_a_saved_page_keeps_to_its_size_and_says_what_it_lacks(tiny):
    html = page.saved(traced(tiny("transformer")), Budget(150_000, work=1e12))
    assert 100_000 < len(html.encode()) <= 150_000
    assert any("paths" in line for line in held(html)["leftOut"])


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("mean", " ", {}, "no text"),
        ("mean", "to " * 200, {}, "reads at most 96"),
        ("mean", ["to"], {}, "one text"),
        ("mean", "to", {"output": "x"}, "not an option"),
        ("decoder", "to", {"edits": [SwitchOff(0, 2)]}, "no head 2"),
        ("decoder", "to", {"edits": [Block(7)]}, "no position 7"),
        ("decoder", "to", {"edits": [Block(-9)], "max_tokens": 2}, "no position -9"),
        ("decoder", "to", {"forced": [10**6]}, "forced token"),
        ("transformer", "to", {"edits": [SwitchOff(0, 0)]}, "Name one kind"),
        ("mean", "to", {"edits": [Block(0)]}, "not every position"),
        ("rnn", "to", {"edits": [Block(0)]}, "No attention"),
    ],
)
def test_mistakes_are_named(tiny, name, text, options, message):
    with pytest.raises(HeedfulError, match=message):
        tiny(name).trace(text, **options)
