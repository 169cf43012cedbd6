import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.delimited import Dialect, join_row, split_rows
from heedful.data.examples import Columns, Labelled, Pair
from heedful.data.files import split_lines
from heedful.data.reading import read
from heedful.errors import HeedfulError

ROWS = [
    ("Where is my café card?", "NA"),
    ("nan", "None"),
    ("It’s lost, I think", "null"),
    ("The fee was £5; why?", "01"),
    ('He said "no" twice', "1"),
]
EXAMPLES = [Labelled(*row) for row in ROWS]
HEADER = ("text", "label")


def saved(rows, **options):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **options}).writerows(rows)
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_table_reads_the_same_however_it_was_saved(file, encoding, delimiter, line_end):
    text = saved([HEADER, *ROWS], delimiter=delimiter, lineterminator=line_end)
    dataset = read("classify", file("a.csv", text, encoding))
    assert (dataset.examples, dataset.problems) == (EXAMPLES, [])


LAYOUTS = {
    "title": [("Tickets", ""), ("", ""), HEADER, *ROWS],
    "comments": [("# Exported: Monday", " 9 am"), HEADER, *ROWS],
    "empty rows": [HEADER, ROWS[0], (), ("", ""), *ROWS[1:], ("", "")],
    "capitals": [("TEXT ", "Label"), *ROWS],
    "other names": [("Review Text", "Category"), *ROWS],
    "no header": ROWS,
    "no header, label first": [row[::-1] for row in ROWS],
    "label first": [row[::-1] for row in [HEADER, *ROWS]],
    "pandas index": [("", *HEADER), *((n, *row) for n, row in enumerate(ROWS))],
    "row numbers, no header": [(n, *row) for n, row in enumerate(ROWS)],
    "unknown label name": [("id", "text", "team"), *((n, *row) for n, row in enumerate(ROWS))],
    "trailing separator": [(*row, "") for row in [HEADER, *ROWS]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_reads_the_same_however_it_is_laid_out(file, layout):
    dataset = read("classify", file("a.csv", saved(LAYOUTS[layout])))
    assert (dataset.examples, dataset.problems) == (EXAMPLES, [])


def test_gzip_is_known_by_its_content(file):
    assert read("classify", file("a.CSV.GZ", gzip.compress(saved(ROWS).encode()))).examples == EXAMPLES


def test_an_unknown_header_is_not_an_example(file):
    rows = [(f"Das ist Anfrage {n}", "Karte" if n % 2 else "Konto") for n in range(8)]
    dataset = read("classify", file("a.csv", saved([("Beschwerde", "Abteilung"), *rows])))
    assert dataset.examples == [Labelled(*row) for row in rows]


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("classify", "a good review,question\nwhat is it,question\nit is so,answer\n"),
        ("translate", "hi\tनमस्ते\nbye\tअलविदा\n"),
        ("translate", "English\tअंग्रेज़ी\nbye\tअलविदा\n"),
    ],
)
def test_a_first_row_that_resembles_a_header_is_kept(file, task, text):
    assert len(read(task, file("a.txt", text)).examples) == text.count("\n")


def test_each_bad_row_is_reported_with_its_line(file):
    text = 'text,label\n"two\nlines",a\nno label,\n,b\ntoo,many,cells\nshort\ntext,label\n' + "fine,a\n" * 6
    dataset = read("classify", file("a.csv", text))
    assert dataset.examples[0] == Labelled("two\nlines", "a")
    assert [(problem.line, problem.message) for problem in dataset.problems] == [
        (4, "the label is empty"),
        (5, "the text is empty"),
        (6, "has 3 cells where the table has 2"),
        (7, "has 1 cell where the table has 2"),
        (8, "repeats the header"),
    ]


def test_a_row_of_totals_is_not_a_class(file):
    dataset = read("classify", file("a.csv", "text,label\ngood,1\nfine,1\nbad,0\nTotal,2\n"))
    assert [problem.line for problem in dataset.problems] == [5]


def test_many_bad_rows_stop_the_reading(file):
    with pytest.raises(HeedfulError, match=r"(?s)15 rows cannot be used.*line 32: the label is empty"):
        read("classify", file("a.csv", "text,label\n" + "fine,a\n" * 30 + "bad,\n" * 15))


def test_ambiguous_columns_are_named_with_the_flag(file):
    path = file("a.csv", "text,topic,sentiment\nA fine film,film,good\nA dull book,book,bad\n")
    with pytest.raises(HeedfulError, match=r"2 \('topic'\), 3 \('sentiment'\).*--label"):
        read("classify", path)
    for choice in ("Sentiment", "3", 3):
        assert read("classify", path, Columns(label=choice)).examples[0] == Labelled("A fine film", "good")
    with pytest.raises(HeedfulError, match=r"--label mood is not a column.*'topic'"):
        read("classify", path, Columns(label="mood"))
    with pytest.raises(HeedfulError, match="--source does not apply to classify"):
        read("classify", path, Columns(source=1))


@pytest.mark.parametrize(
    "rows",
    [
        [('"Stop, he said', "रुको"), ("Go on", "चलो"), ("Wait", "ठहरो")],
        [('"Stop', "रुको"), ("Go on", "चलो"), ('A nail of 5"', "कील")],
        [("Stop", '"रुको'), ('Go on"', "चलो")],
        [('"Stop"', '"रुको"'), ("Go on", "चलो")],
        [('"Stop," he said', "रुको"), ("a\u2028b", "c\rd")],
    ],
)
def test_quotes_in_a_plain_tsv_are_text(file, rows):
    dataset = read("translate", file("a.tsv", "".join(f"{source}\t{target}\n" for source, target in rows)))
    assert dataset.examples == [Pair(*row) for row in rows]


def test_a_stray_quote_in_a_csv_swallows_nothing(file):
    dataset = read("classify", file("a.csv", 'text,label\n"open,a\nplain,b\n"x, y",a\n"Hi" he said,b\n'))
    assert [example.text for example in dataset.examples] == ['"open', "plain", "x, y", '"Hi" he said']


@pytest.mark.parametrize("cell", ["two\nlines", "a\ttab", 'a "quote"'])
def test_a_tsv_that_a_spreadsheet_quoted_is_unquoted(file, cell):
    rows = [("One.", cell), (cell, "Two."), ("Three.", "Four.")]
    assert read("translate", file("a.tsv", saved(rows, delimiter="\t"))).examples == [Pair(*row) for row in rows]


def test_language_headers_set_the_direction_of_every_file(file):
    first, second = file("a.csv", "id,English,Hindi\n1,One,एक\n"), file("b.csv", "hi,en,source\nदो,Two,wiki\n")
    dataset = read("translate", [first, second])
    assert (dataset.examples, dataset.languages) == ([Pair("One", "एक"), Pair("Two", "दो")], ("en", "hi"))
    assert read("translate", first, languages=("hi", "en")).examples == [Pair("एक", "One")]


def test_json_lines(file):
    lines = [
        '{"text": "a\u2028b", "label": 0}',
        "",
        "{oops",
        "[1]",
        '{"label": "x"}',
        '{"text": "\\ud800", "label": 1}',
    ]
    dataset = read("classify", file("a.jsonl", "\n".join(lines + [json.dumps({"text": "c", "label": 1})] * 4)))
    assert dataset.examples[:2] == [Labelled("a\u2028b", "0"), Labelled("c", "1")]
    assert [problem.line for problem in dataset.problems] == [3, 4, 5, 6]
    nested = read("translate", file("b.jsonl", '{"translation": {"en": "One", "hi": "एक"}}'))
    assert (nested.examples, nested.languages) == ([Pair("One", "एक")], ("en", "hi"))


cells = st.text(alphabet='ab é,;\t"\n\u2028', max_size=8)
tables = st.lists(st.lists(cells, min_size=2, max_size=4), max_size=6)


@given(tables, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_rows_agree_with_the_csv_module(rows, delimiter, quoting):
    lines = split_lines("a", [saved(rows, delimiter=delimiter, quoting=quoting)])
    assert [found for _, found in split_rows(lines, Dialect(delimiter, True))] == rows
    written = "".join(join_row(row, Dialect(delimiter, True)) + "\n" for row in rows)
    assert list(csv.reader(io.StringIO(written), delimiter=delimiter)) == rows


@given(st.text(alphabet='ab1 #,;\t"\n\r{}:-BO', max_size=60), st.sampled_from(["tag", "classify", "translate"]))
def test_any_text_gives_examples_or_a_message(tmp_path_factory, text, task):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(text.encode())
    try:
        assert read(task, path).examples
    except HeedfulError as error:
        assert "any.txt" in str(error)


REQUESTS = [(f"Please look at request {n}", "card" if n % 2 else "loan") for n in range(60)]


@pytest.mark.parametrize(
    ("task", "rows"),
    [
        ("classify", [("Hello there", "greeting"), *REQUESTS]),
        ("classify", [("Thanks", "praise"), ("Lost", "card"), ("Rates", "loan"), *REQUESTS[:6]]),
        ("translate", [("Title", "शीर्षक"), ("Save", "सहेजें"), ("Open a file", "फ़ाइल खोलें")]),
    ],
)
def test_a_short_first_row_is_not_lost_as_a_header(file, task, rows):
    assert len(read(task, file("a.csv", saved(rows))).examples) == len(rows)


@pytest.mark.parametrize(
    "rows",
    [
        [("What they wrote", "Goes to"), *REQUESTS],
        [("customer message", "team"), *REQUESTS[:4], *REQUESTS[:4]],
        [("name", "origin"), *((f"Name{n}", "north" if n % 2 else "south") for n in range(60))],
        [("phrase", "stars"), ("Fine", "5"), ("Dull", "1")],
    ],
)
def test_headers_with_unusual_names(file, rows):
    assert read("classify", file("a.csv", saved(rows))).examples == [Labelled(*row) for row in rows[1:]]


@pytest.mark.parametrize("number", ["ID", "No", "sentence_id"])
def test_row_numbers_are_not_a_language(file, number):
    dataset = read("translate", file("a.csv", f"{number},English,Translation\n1,One,एक\n2,Two,दो\n"))
    assert dataset.examples == [Pair("One", "एक"), Pair("Two", "दो")]


def test_inner_keys_of_one_name_stay_apart(file):
    path = file("a.jsonl", '{"source": {"text": "One"}, "target": {"text": "एक"}}')
    assert read("translate", path, Columns(source="source.text", target="target.text")).examples == [Pair("One", "एक")]


@pytest.mark.parametrize(
    "header", ["en-US,hi-IN", "eng_Latn,hin_Deva", "Source (English),Target (Hindi)", "English words/sentences,Hindi"]
)
def test_headers_name_languages_in_many_ways(file, header):
    dataset = read("translate", file("a.csv", f"{header}\nGo.,जाओ।\n"))
    assert (dataset.examples, dataset.languages) == ([Pair("Go.", "जाओ।")], ("en", "hi"))


@pytest.mark.parametrize(
    "content", ["src_lang,tgt_lang,text,translation\n" + 'en,fr,"Go, ""now"".",Va !\n' * 2, 'Go, "now". ||| Va !\n' * 2]
)
def test_pairs_among_language_codes_or_between_bars(file, content):
    assert read("translate", file("a.txt", content)).examples == [Pair('Go, "now".', "Va !")] * 2


def test_prompts_are_not_learnt_without_their_answers():
    with pytest.raises(HeedfulError, match="has prompts and answers"):
        read("generate", [{"prompt": "Who?", "completion": "Asha."}])
