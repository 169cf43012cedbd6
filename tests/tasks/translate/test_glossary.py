import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.errors import HeedfulError
from heedful.tasks.results import Translation
from heedful.tasks.translate.glossary import Glossary, occurrences
from heedful.tasks.translate.predict import translate

TERMS = {
    "bus": "बस",
    "school bus": "स्कूल बस",
    "Apple": "Apple",
    "apple": "सेब",
    "US": "अमेरिका",
    "C++": "C++",
    "फल": "fruit",
}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("The school  bus, a Bus and two buses", ["स्कूल बस", "बस"]),
        ("Apple sold us an apple in the US", ["Apple", "सेब", "अमेरिका"]),
        ("SCHOOL BUS", ["स्कूल बस"]),
        ("https://a.org/bus {bus} bus_stop #bus", []),
        ("C++ or C", ["C++"]),
        ("फलों फूल फल।", ["fruit"]),
    ],
)
def test_terms_are_whole_words_and_the_longest_wins(text, found):
    assert [term.target for term in Glossary.of(TERMS).find(text)] == found


def test_a_term_takes_the_place_that_the_model_gives_its_stand_in(model, backwards):
    backwards()
    results = translate(model, ["Ravi took the school bus", "Apple", "Bus"], glossary=TERMS | {"bus": "autobús"})
    assert results == [Translation("स्कूल बस THE TOOK RAVI"), Translation("Apple"), Translation("Autobús")]


def test_a_translation_that_has_the_term_is_kept(model, scripted):
    asked = scripted(lambda *_: "बस आई")
    assert translate(model, ["The bus came"], glossary=TERMS) == [Translation("बस आई")] and len(asked) == 1


def test_part_of_a_word_is_not_the_term(model, scripted):
    scripted(lambda *_: "बसें")
    assert translate(model, ["The bus"], glossary=TERMS) == [Translation("बसें बस", ["translated in pieces"])]


@given(st.lists(st.sampled_from(["bus", "school", "apple", "went", "4,200", "{n}", "US,"]), max_size=5))
def test_every_term_comes_out_whatever_the_model_writes(model, scripted_in_module, words):
    scripted_in_module[0](lambda source, _: source[len(source) // 2 :].title())
    text = " ".join(words)
    [result] = translate(model, [text], glossary=TERMS)
    targets = [term.target for term in Glossary.of(TERMS).find(text)]
    assert all(occurrences(target, result.text) >= targets.count(target) for target in targets)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "bus,बस\nname,नाम\n"),
        ("a.csv", "name,नाम\nbus,बस\n"),
        ("a.csv", "\ufeffTerm;Translation\r\nbus;बस\r\nname;नाम\r\n"),
        ("a.tsv", "Hindi\tEnglish\tnote\nबस\tbus\t\nनाम\tname\tof a person\n"),
        ("a.jsonl", '{"source": "bus", "target": "बस"}\n{"source": "name", "target": "नाम"}\n'),
        ("a.json", '{"bus": "बस", "name": "नाम"}'),
    ],
)
def test_files(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    glossary = Glossary.of(tmp_path / name, ("en", "hi"))
    assert [term.target for term in glossary.find("the term name of a bus")] == ["नाम", "बस"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("bus,बस\ncar,कार\nbus,गाड़ी\n", "both as 'बस' and as"), ("bus,बस\ncar,\nvan,वैन\n", "line 2")],
)
def test_a_faulty_file_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    with pytest.raises(HeedfulError, match=message):
        Glossary.of(tmp_path / "a.csv")


@pytest.mark.parametrize("glossary", [{"bus": ""}, {1: "x"}, ["bus"], 5])
def test_what_is_no_glossary_is_refused(glossary):
    with pytest.raises(HeedfulError, match="glossary"):
        Glossary.of(glossary)
