import gzip
import re

import numpy as np
import pytest

from heedful.data import files
from heedful.data.examples import Columns, Document, Labelled, Pair, Tagged
from heedful.data.reading import read
from heedful.data.report import check
from heedful.errors import HeedfulError


def test_parallel_files_stay_aligned(file):
    english = file("train.en.gz", gzip.compress("a\u2028b\nc\x85d\ne\rf\n\nlast\n".encode()))
    german = file("train.de", "eins\r\nzwei\r\ndrei\r\nvier\r\nfünf\r\n\r\n")
    dataset = read("translate", [english, german])
    assert [pair.source for pair in dataset.examples] == ["a\u2028b", "c\x85d", "e\rf", "last"]
    assert [pair.target for pair in dataset.examples] == ["eins", "zwei", "drei", "fünf"]
    assert dataset.languages == ("en", "de")
    assert [(problem.file, problem.line) for problem in dataset.problems] == [(str(english), 4)]
    assert read("translate", [german, english], languages=("en", "de")).examples == dataset.examples


@pytest.mark.parametrize(
    ("source", "target", "languages"),
    [
        ("a.eng", "a.hin", ("en", "hi")),
        ("a_en.txt", "a_hi.txt", ("en", "hi")),
        ("english.txt", "hindi.txt", ("en", "hi")),
        ("c.en-hi.en", "c.en-hi.hi", ("en", "hi")),
        ("a.en_US", "a.bho", ("en", "bho")),
        ("a.src", "a.tgt", None),
    ],
)
def test_language_suffixes(file, source, target, languages):
    dataset = read("translate", [file(source, "One, two\n"), file(target, "एक, दो\n")])
    assert (dataset.examples, dataset.languages) == ([Pair("One, two", "एक, दो")], languages)


def test_tables_that_only_look_like_a_parallel_corpus(file):
    paths = [file(name, "One\tएक\n") for name in ("a.tsv", "a.txt", "b.en.tsv", "c.en-hi", "d_hi.txt")]
    assert read("translate", paths).examples == [Pair("One", "एक")] * 5


def test_unequal_parallel_files_give_both_counts(file):
    with pytest.raises(HeedfulError, match=r"a\.en has 3 lines and .*a\.de has 2"):
        read("translate", [file("a.en", "a\nb\nc\n"), file("a.de", "a\nb\n")])
    with pytest.raises(HeedfulError, match="one side of a corpus"):
        read("translate", file("a.en", "a, b\n"))


def test_a_folder_gives_one_document_for_each_file(file, tmp_path):
    code = "def f():\r\n\treturn 1  \n\n"
    file("b/code.py", code), file("a.txt", "नमस्ते"), file(".git/config", "x"), file("empty", "")
    image = file("c.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    dataset = read("generate", tmp_path)
    assert dataset.examples == [Document("नमस्ते"), Document(code)]
    assert [problem.file for problem in dataset.problems] == [str(image)]


def test_generate_reads_the_text_column_of_a_table(file):
    assert read("generate", file("a.jsonl", '{"id": 1, "text": " a\\n"}')).examples == [Document(" a\n")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"text,label\n", "no usable examples"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
        (gzip.compress(b"a,b\n" * 100)[:-12], "incomplete gzip"),
        ("नमस्ते दुनिया, कैसे हैं आप घर में,a\n".encode() * 20 + b"\xff\n", "line 21: these bytes are not valid text"),
    ],
    ids=range(6),
)
def test_unusable_files(file, content, message):
    with pytest.raises(HeedfulError, match=f"a.csv.*{message}"):
        read("classify", file("a.csv", content))


@pytest.mark.parametrize(
    ("line", "count"),
    [("नमस्ते दुनिया,a\n", 2), ("Где моя карта,a\n", 2), ("我的卡在哪里,a\n", 2), ("Das Mädchen läuft,a\n", 200)],
)
def test_a_damaged_byte_does_not_turn_utf8_into_a_code_page(file, line, count):
    with pytest.raises(HeedfulError, match=f"line {count + 1}: these bytes"):
        read("classify", file("a.csv", line.encode() * count + b"\xe9,b\n"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Where is my card?\n" * 20_000 + "It’s a £5 fee at the café.\n", "cp1252"),
        ("Ich möchte meine Karte für größere Beträge nutzen.\n", "mac-roman"),
        ("I said “très”… to them\n", "cp1252"),
        ("Я не могу войти в приложение.\n", "cp1251"),
        ("لا أستطيع تسجيل الدخول إلى التطبيق\n", "cp1256"),
        ("Przelew jeszcze nie doszedł, a pobrano opłatę.\n", "cp1250"),
        ("A log in colour: \x1b[0m" + " and more" * 20, "ascii"),
    ],
    ids=range(7),
)
def test_code_pages(file, text, encoding):
    dataset = read("generate", file("a.txt", text, encoding))
    assert (dataset.examples, bool(dataset.notes)) == ([Document(text)], encoding != "ascii")


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
@pytest.mark.parametrize("word", ["café", "naïve", "crème", "très", "Señor", "Peña", "Zürich", "£5", "20°", "it’s"])
def test_a_lone_word_in_a_code_page_is_read_rightly_or_not_at_all(file, word, encoding):
    text = f"My card is late.\nI asked about the {word} and nobody answered.\n"
    try:
        assert read("generate", file("a.txt", text, encoding)).examples == [Document(text)]
    except HeedfulError as error:
        assert re.search(r"line 2: not UTF-8, and could be .* or .* Save the file as UTF-8", str(error))


def test_a_stray_byte_is_shown_both_ways(file):
    with pytest.raises(HeedfulError, match=r"line 2: .* 'laÿte' \(cp1252\) or 'laˇte' \(mac-roman\)"):
        read("generate", file("a.txt", b"My card\nis la\xffte\n"))


@pytest.mark.parametrize("gap", [0, 100, 100_000])
@pytest.mark.parametrize("damage", [b"\xe9", b"\xff", b"\xc3"])
def test_damage_near_the_start_of_mostly_latin_utf8_names_its_line(file, damage, gap):
    content = b"text,label\nA caf" + damage + b" card,a\n" + b"Where is my card,b\n" * gap + "Das Mädchen,a\n".encode()
    with pytest.raises(HeedfulError, match="line 2: these bytes"):
        read("classify", file("a.csv", content))


def test_a_file_that_unpacks_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(HeedfulError, match="more than 200 times its size"):
        read("generate", file("a.gz", gzip.compress(b"a" * (1 << 22))))


@pytest.mark.parametrize(
    ("task", "given", "expected"),
    [
        ("classify", [("fine", 1), Labelled("dull", "0")], [Labelled("fine", "1"), Labelled("dull", "0")]),
        ("classify", [{"sentence": "fine", "category": "a"}], [Labelled("fine", "a")]),
        ("translate", zip(["One"], ["एक"], strict=True), [Pair("One", "एक")]),
        ("tag", [(["Delhi"], ["S-LOC"])], [Tagged(("Delhi",), ("B-LOC",))]),
        ("generate", ["A first text.", "Yes"], [Document("A first text."), Document("Yes")]),
        ("generate", "two\nlines", [Document("two\nlines")]),
    ],
)
def test_python_examples(task, given, expected):
    assert read(task, given).examples == expected


@pytest.mark.parametrize("name", ["corpus.txt", "my corpus", ["my corpus.txt"], ["corpus", "b.txt"]])
def test_a_mistyped_file_name_is_not_text(name):
    with pytest.raises(HeedfulError, match="no such file"):
        read("generate", name)


def test_an_example_of_another_task_is_refused():
    with pytest.raises(HeedfulError, match=r"Example 1 is Pair.*\(text, label\)"):
        read("classify", [Pair("a", "b")])


def test_the_report():
    train = [("a b", "x"), ("a b", "x"), ("a b", "X"), ("c d e", "y"), ("f", "")]
    report = check("classify", train, Columns(), valid=[("C d  e", "y"), ("g", "z")])
    assert (report.examples, report.duplicates, report.conflicts) == (4, 1, 1)
    assert report.labels == {"x": 2, "X": 1, "y": 1}
    assert (report.lengths["text"].total, report.lengths["text"].longest) == (9, 3)
    assert (report.validation.overlap, report.validation.unseen_labels) == (1, ["z"])
    assert [problem.line for problem in report.problems] == [5]
    assert "'x' and 'X'" in report.notes[0]


def test_the_report_lists_every_problem_of_a_refused_file():
    report = check("classify", [("a", "x")] + [("b", None)] * 40, Columns())
    assert len(report.problems) == 40
    assert "40 rows cannot be used" in report.refusals[0]


def test_values_as_numpy_and_pandas_give_them():
    rows = [{"text": "fine", "label": 1.0, "vector": np.zeros(3)}, {"text": "dull", "label": np.int64(0)}]
    dataset = read("classify", [*rows, {"text": "odd", "label": np.nan}])
    assert (dataset.examples, len(dataset.problems)) == ([Labelled("fine", "1"), Labelled("dull", "0")], 1)
    assert read("translate", np.array([["One", "एक"]])).examples == [Pair("One", "एक")]
    sentence = {0: 7, "tokens": np.array(["Delhi"]), "tags": np.array(["B-LOC"])}
    assert read("tag", [sentence]).examples == [Tagged(("Delhi",), ("B-LOC",))]


def test_a_name_may_start_with_a_tilde(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read("generate", file("~draft.txt", "Some text").name).examples == [Document("Some text")]
