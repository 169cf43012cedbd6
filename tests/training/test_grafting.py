import shutil

import numpy as np
import pytest
import tokenizers
import torch
from corpora import TINY, examples
from hypothesis import given
from hypothesis import strategies as st
from published import ENGLISH, publish

import heedful
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.opening import open_checkpoint
from heedful.data.examples import Pair
from heedful.tasks.catalogue import TASKS
from heedful.text.narrowing import narrow
from heedful.text.tokenizer import Tokenizer
from heedful.training.budget import Budget
from heedful.training.finetuning import check_vocabulary
from heedful.training.grafting.features import borrowed_meanings
from heedful.training.grafting.start import from_encoder
from heedful.training.mixing import visits
from heedful.training.sizing import Workload

FAMILIES = ["bert-bare", "roberta-masked", "xlmroberta-classify"]


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in FAMILIES}
    for name, folder in folders.items():
        publish(name, folder)
    return folders


def test_the_folder_translates_in_int8_once_the_encoder_is_gone(encoders, tmp_path):
    base = shutil.copytree(encoders["xlmroberta-classify"], tmp_path / "base")
    heedful.train("translate", examples("translate", 600), base=base, output=tmp_path / "m", steps=500, quiet=True)
    shutil.rmtree(base)
    scores = [
        heedful.load(tmp_path / "m", precision=precision).evaluate(examples("translate", 50, seed=1))["chrf++"]
        for precision in ("int8", "float32")
    ]
    assert min(scores) > 80
    assert scores[0] == pytest.approx(scores[1], abs=3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_saved_network_computes_what_the_learning_one_did(encoders, family):
    pairs, work = [Pair(*pair) for pair in examples("translate")], Workload(4000, Budget(steps=1), 1e11)
    base = open_checkpoint(encoders[family])
    torch.manual_seed(0)
    start = from_encoder(TASKS["translate"], pairs, base, family, work, TINY, torch.device("cpu"))
    learning = start.checkpoint.network.eval()
    with torch.no_grad():
        for name in start.rates:
            learning.get_parameter(name).add_(torch.randn_like(learning.get_parameter(name)) * 0.1)
        inputs = Tokens.of([[0, 5, 9], [0]]), Tokens.of(start.checkpoint.tokenizer.encode(["red cat", "big blue dog"]))
        first, remembered, saved = (n.head(n(*inputs)) for n in (learning, learning, start.finish(learning)))
    assert torch.equal(first, remembered)
    assert (first - saved).norm() < 0.05 * first.norm()


def test_tuning_it_further_leaves_the_pretrained_layers_alone_and_export_is_refused(encoders, tmp_path):
    first = heedful.train("translate", examples("translate"), base=encoders["bert-bare"], steps=10, quiet=True)
    config = {"dropout": 0.1, "learning_rate": 0.003}
    second = heedful.train("translate", examples("translate"), base=first, steps=30, config=config, quiet=True)
    before, after = first.network.encoder, second.network.encoder
    torch.testing.assert_close(after.base.state_dict(), before.base.state_dict(), rtol=0, atol=0)
    assert not torch.equal(after.project.weight, before.project.weight)
    with pytest.raises(heedful.HeedfulError, match="translator built on an encoder"):
        second.export(tmp_path)


def test_a_context_past_the_encoders_is_refused(encoders):
    with pytest.raises(heedful.HeedfulError, match="reads at most 512 tokens"):
        heedful.train("translate", examples("translate"), base=encoders["bert-bare"], config={"context": 600})


def test_an_encoder_that_cannot_read_the_sources_is_refused(encoders):
    backwards = [(target, source) for source, target in examples("translate")]
    with pytest.raises(heedful.HeedfulError, match="cannot read"):
        heedful.train("translate", backwards, base=encoders["bert-bare"], steps=1, quiet=True)


def test_an_invisible_character_that_is_lost_is_named_by_its_code(encoders):
    pairs, base = [Pair("the fox\ue000", "x")], open_checkpoint(encoders["xlmroberta-classify"])
    with pytest.raises(heedful.HeedfulError, match=r"such as .*U\+E000"):
        check_vocabulary(TASKS["translate"], pairs, base, "it")


def test_narrowing_keeps_words_splits_rare_names_and_numbers_and_loses_no_character():
    pieces = ["<unk>", "▁", *"Raghvoeti20दल", "▁Raghav", "▁Ra", "▁goes", "▁to", "▁vote", "▁20", "▁दल", "s"]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], 0))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.add_special_tokens(["<unk>"])
    narrowed, kept = narrow(Tokenizer(backend), ["Ra goes to high vat 20"])
    [ids] = narrowed.encode(["Raghav goes to vote 20 दल"])
    assert " ".join(pieces[kept[token]] for token in ids) == "▁Ra g h a v ▁goes ▁to ▁vote ▁ 2 0 ▁ द ल"


def test_a_token_borrows_the_meaning_of_the_token_over_the_same_letters(encoders):
    tokenizer = open_checkpoint(encoders["bert-bare"]).tokenizer
    meanings = borrowed_meanings(tokenizer, tokenizer, torch.eye(tokenizer.size), ENGLISH)
    used = sorted({token for row in tokenizer.encode(ENGLISH) for token in row})
    assert meanings[used].argmax(1).tolist() == used


@given(st.lists(st.integers(1, 300), min_size=2, max_size=6), st.floats(0.1, 15))
def test_weighting_favours_small_corpora_and_keeps_an_epochs_length(counts, epochs):
    corpora = np.arange(len(counts)).repeat(counts)
    often = visits(corpora, np.full((len(corpora), 2), 10), epochs)
    assert often.sum() == pytest.approx(len(corpora))
    by_size = often[np.cumsum(counts) - 1][np.argsort(counts)]
    assert (np.diff(by_size) <= 1e-9).all()


def test_one_corpus_or_a_long_run_is_not_weighted():
    assert visits(np.zeros(9, np.int64), np.ones((9, 2), np.int64), 1) is None
    assert visits(np.array([0, 1, 1]), np.ones((3, 2), np.int64), 40) is None
