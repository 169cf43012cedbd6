import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.conll import read_conll
from heedful.data.examples import Columns, Dataset, Tagged
from heedful.data.reading import read
from heedful.errors import HeedfulError


def tagged(words, tags):
    return Tagged(tuple(words.split()), tuple(tags.split()))


@pytest.mark.parametrize("gap", [" ", "\t", "   "])
def test_markers_hashtags_and_odd_separators(file, gap):
    text = "-DOCSTART- O\n\n#monsoon O\nNavi I-LOC\nMumbai I-LOC\n\t\n# O\n1 O".replace(" ", gap)
    dataset = read("tag", file("a.conll", text))
    assert dataset.examples == [tagged("#monsoon Navi Mumbai", "O B-LOC I-LOC"), tagged("# 1", "O O")]
    assert dataset.problems == []


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("I-LOC I-LOC B-LOC O", "B-LOC I-LOC B-LOC O"),
        ("B-LOC E-LOC S-LOC O", "B-LOC I-LOC B-LOC O"),
        ("B-LOC L-LOC U-LOC O", "B-LOC I-LOC B-LOC O"),
        ("CITY CITY OTHER O", "CITY CITY OTHER O"),
    ],
)
def test_schemes(file, written, expected):
    text = "".join(f"{word} {tag}\n" for word, tag in zip("abcd", written.split(), strict=True))
    assert read("tag", file("a.conll", text)).examples == [tagged("a b c d", expected)]


@pytest.mark.parametrize(
    "text",
    [
        "New NNP B-NP B-LOC\nDelhi NNP I-NP I-LOC\nwins VBZ B-VP O\n",
        "# sent_id = 1\n# text = New Delhi wins\n1\tNew\tB-LOC\t-\tann\n2\tDelhi\tI-LOC\t-\tann\n3\twins\tO\t-\t-\n",
        "New\tB-LOC\tO\nDelhi\tI-LOC\tB-LOC\nwins\tO\tO\n",
        "Word\tTag\r\nNew\tB-LOC\r\nDelhi\tI-LOC \r\nwins O\r\n",
        '{"id": 1, "tokens": ["New", "Delhi", "wins"], "ner_tags": ["I-LOC", "I-LOC", "O"]}',
    ],
)
def test_the_words_and_the_entities_are_found(file, text):
    assert read("tag", file("a.txt", text)).examples == [tagged("New Delhi wins", "B-LOC I-LOC O")]


def test_label_picks_the_column(file):
    path = file("a.conll", "Delhi B-LOC O\nwins O B-EVENT\n")
    with pytest.raises(HeedfulError, match=r"columns 2 .*, 3 .*--label"):
        read("tag", path)
    assert read("tag", path, Columns(label="3")).examples == [tagged("Delhi wins", "O B-EVENT")]


def test_conllu_gives_parts_of_speech(file):
    rows = [("1-2", "du", "_", "_"), ("1", "de", "de", "ADP"), ("2", "le", "le", "DET")]
    text = "# text = du\n" + "".join("\t".join(row + ("_",) * 6) + "\n" for row in rows)
    assert read("tag", file("a.conllu", text)).examples == [tagged("de le", "ADP DET")]


def test_bad_lines_are_reported(file):
    text = "a\tB-X\nb\n\na\tB-X\nb\t0\n\na\tB-X\n \n\tO\nb\tO\n\n" + "a\tB-X\n\n" * 3
    dataset = read("tag", file("a.conll", text))
    assert [problem.line for problem in dataset.problems] == [2, 5, 9]
    assert dataset.examples[0] == tagged("a b", "B-X O")
    assert len(dataset.examples) == 4


def test_numbered_tags_are_refused(file):
    with pytest.raises(HeedfulError, match="line 1: each tag must be a name"):
        read("tag", file("a.jsonl", '{"tokens": ["Delhi"], "ner_tags": [5]}'))


def test_a_file_to_classify_is_refused(file):
    with pytest.raises(HeedfulError, match="whole sentences"):
        read("tag", file("a.tsv", "a fine film\tgood\na dull one\tbad\n"))


sentences = st.lists(
    st.tuples(st.text('aक#",\u2028', min_size=1).map(lambda w: f"x{w}x"), st.sampled_from(["O", "B-X"])), min_size=1
)


@given(st.lists(sentences, min_size=1), st.sampled_from(" \t"))
def test_what_is_written_is_read(written, gap):
    lines = [line for sentence in written for line in [*map(gap.join, sentence), ""]]
    read_conll(dataset := Dataset(), "a", enumerate(lines, 1), Columns())
    assert dataset.examples == [Tagged(*zip(*rows, strict=True)) for rows in written]


@pytest.mark.parametrize(
    "content",
    [
        "B-PER\tAsha\nI-PER\tRao\nO\tleft\n\nO\tBye\n",
        "Asha B_PER\nRao E_PER\nleft O\n\nBye O\n",
        "Asha PER-B\nRao PER-I\nleft O\n\nBye O\n",
        "text\ttags\nAsha Rao left\tB-PER I-PER O\nBye\tO\nAsha Rao left\tB-PER I-PER O\n",
        "sentence_id\twords\tlabels\n0\tAsha\tB-PER\n0\tRao\tI-PER\n0\tleft\tO\n1\tBye\tO\n",
        "doc_id\ttoken\ttag\n0\tAsha\tB-PER\n0\tRao\tI-PER\n0\tleft\tO\n1\tBye\tO\n",
    ],
)
def test_other_layouts_give_the_same_sentences(file, content):
    assert read("tag", file("a.tsv", content)).examples[:2] == [
        tagged("Asha Rao left", "B-PER I-PER O"),
        tagged("Bye", "O"),
    ]


def test_tags_without_a_label_mark_one_kind_of_entity(file):
    assert read("tag", file("a.txt", "a B\nb I\nc O\n")).examples == [tagged("a b c", "B-ENTITY I-ENTITY O")]


def test_a_header_does_not_make_quotes_join_words(file):
    dataset = read("tag", file("a.tsv", 'text\tlabel\n"\tO\nAsha\tB-PER\n"\tO\n\nBye\tO\n'))
    assert dataset.examples == [tagged('" Asha "', "O B-PER O"), tagged("Bye", "O")]
