from itertools import product

import numpy as np
import pytest
from corpora import TINY

import heedful
from heedful.data.examples import Pair
from heedful.tasks.translate.name_swapping import MADE_UP, with_names_swapped
from heedful.training.mixing import visits

SYLLABLES = {"ka": "का", "ri": "री", "tu": "तु", "lo": "लो", "se": "से", "bi": "बी", "da": "दा"}
NAMES = {
    "".join(parts).title(): "".join(map(SYLLABLES.get, parts))
    for parts in product(SYLLABLES, repeat=3)
    if len(set(parts)) == 3
}
PAIRS = [Pair(f"{name} is here.", f"{spelt} यहाँ है।") for name, spelt in NAMES.items()] + [
    Pair("the river is long, and the road is longer.", "नदी लंबी है, और सड़क उससे भी लंबी।")
] * 300


def test_both_sides_get_the_same_other_name():
    made = with_names_swapped(PAIRS)
    assert len({pair.source for pair in made}) > 20
    for pair in made:
        name = pair.source.removesuffix(" is here.")
        assert (pair.target, pair.corpus) == (f"{NAMES[name]} यहाँ है।", MADE_UP)
    assert sum(len(pair.source) for pair in made) < 0.1 * sum(len(pair.source) for pair in PAIRS)


def test_a_name_that_is_also_given_in_latin_letters_is_swapped_there_too():
    made = with_names_swapped([Pair(f"{name} came.", f"{spelt} ({name}) आए।") for name, spelt in NAMES.items()])
    names = [pair.source.removesuffix(" came.") for pair in made]
    assert made and [pair.target for pair in made] == [f"{NAMES[name]} ({name}) आए।" for name in names]


def test_the_direction_does_not_matter():
    back = with_names_swapped([Pair(pair.target, pair.source) for pair in PAIRS])
    assert [Pair(pair.target, pair.source) for pair in back] == with_names_swapped(PAIRS)


def test_two_names_in_a_sentence_are_swapped_apart():
    names = list(NAMES)
    both = zip(names, names[37:] + names[:37], strict=True)
    made = with_names_swapped([Pair(f"{a} met {b}.", f"{NAMES[b]} से {NAMES[a]} मिले।") for a, b in both])
    assert made
    for pair in made:
        first, second = pair.source.rstrip(".").split(" met ")
        assert pair.target == f"{NAMES[second]} से {NAMES[first]} मिले।"


@pytest.mark.parametrize(
    "pairs",
    [
        [Pair(pair.source, pair.source.replace("is here", "ist hier")) for pair in PAIRS],
        PAIRS[:20] + PAIRS[-300:],
        [*PAIRS, *(Pair(f"a {name.lower()}", "एक चीज़") for name in NAMES)],
    ],
    ids=["one script", "few names", "ordinary words"],
)
def test_nothing_is_made_up_without_names_to_spell(pairs):
    assert with_names_swapped(pairs) == []


def test_a_whole_document_is_not_searched():
    document = Pair(" ".join(pair.source for pair in PAIRS), " ".join(pair.target for pair in PAIRS))
    assert with_names_swapped([*PAIRS, document]) == with_names_swapped(PAIRS)


def test_made_up_pairs_do_not_count_as_a_corpus():
    sizes = np.ones((6, 2), np.int64)
    assert visits(np.array([0, 0, 0, 0, MADE_UP, MADE_UP]), sizes, 1) is None
    mixed = visits(np.array([0, 0, 0, 1, MADE_UP, MADE_UP]), sizes, 1)
    assert mixed.tolist() == [*visits(np.array([0, 0, 0, 1]), sizes[:4], 1), 1, 1]


def test_a_run_says_that_it_adds_pairs(capsys):
    heedful.train("translate", PAIRS, valid=PAIRS[:5], steps=2, config=TINY)
    assert f"Added {len(with_names_swapped(PAIRS))} copies" in capsys.readouterr().err
