import math

import pytest
import sacrebleu
import torch
from tiny import WRITERS, random_network, random_rows

from heedful.blocks.tokens import Tokens
from heedful.tasks.generate.metrics import bits_per_byte, surprisal
from heedful.tasks.translate.metrics import corpus_scores


@pytest.mark.parametrize(
    ("output", "reference", "tokeniser"),
    [
        ("राघव दिल्ली में स्कूल जाता है।", "राघव दिल्ली के स्कूल में जाता है।", "intl"),
        ("Ein Mann „läuft“ über die Straße.", "Ein Mann läuft über die Straße.", "13a"),
    ],
)
def test_translation_scores_are_sacrebleus(output, reference, tokeniser):
    scores = corpus_scores([output], [reference])
    assert scores["bleu"] == sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokeniser).score
    assert scores["chrf++"] == sacrebleu.corpus_chrf([output], [[reference]], word_order=2).score
    assert f"tok:{tokeniser}" in scores["signatures"]["bleu"]


@pytest.mark.parametrize(("length", "overlap"), [(8, 4), (7, 3), (5, 2), (64, 0)])
@torch.no_grad()
def test_windows_score_every_token_once(length, overlap):
    network, documents = random_network(WRITERS["window"]), random_rows([23, 1, 8, 0, 4])
    expected = sum(
        torch.nn.functional.cross_entropy(
            network.head(network(Tokens.of([[0, *ids[:-1]]]))), torch.tensor(ids), reduction="sum"
        )
        for ids in filter(None, documents)
    )
    losses = surprisal(network, Tokens.of(documents), length, overlap)
    assert losses.sum() == pytest.approx(float(expected), rel=1e-5)


def test_bytes_are_counted_in_utf8():
    assert bits_per_byte(8 * math.log(2), ["क", "a"]) == pytest.approx(2)
