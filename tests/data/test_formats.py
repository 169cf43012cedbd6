import json
import sys
import tracemalloc
import zipfile
from datetime import date

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data import documents, files, spool, table
from heedful.data.examples import TASKS, Document, Labelled, Pair, Tagged
from heedful.data.files import split_lines
from heedful.data.reading import read
from heedful.errors import HeedfulError

ROWS = [("Where is my card?", "NA"), ("नमस्ते", "01")]
EXAMPLES = [Labelled(*row) for row in ROWS]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
HEADER = ("text", "label")


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_a_sheet_reads_as_it_is_shown(workbook):
    labels = {1: "1", 2.0: "2", 0.1 + 0.2: "0.3", date(2024, 2, 1): "2024-02-01", False: "FALSE", "01": "01"}
    rows = [(), (None, "Tickets"), (None, *HEADER), *((None, 7, label) for label in labels), (None, "Lookup", "#N/A")]
    dataset = read("classify", workbook(Sheet=rows))
    assert dataset.examples == [Labelled("7", label) for label in labels.values()]
    assert [problem.line for problem in dataset.problems] == [10]
    assert "column 2 ('text')" in dataset.notes[0]


def test_the_sheet_with_the_data_is_found_and_the_others_are_named(workbook):
    dataset = read("classify", workbook(Notes=[("Read this first",)] * 9, Empty=[], Data=[HEADER, *ROWS]))
    assert dataset.examples == EXAMPLES
    assert "read the sheet 'Data' and not 'Notes'" in dataset.notes[0]


def test_sheets_with_the_same_columns_are_never_mixed_unasked(workbook):
    path = workbook(train=[HEADER, *ROWS], test=[HEADER, ROWS[0]])
    with pytest.raises(HeedfulError, match=r"a\.xlsx#train' '.*a\.xlsx#test'"):
        read("classify", path)
    assert read("classify", [f"{path}#Test", f"{path}#train"]).examples == [EXAMPLES[0], *EXAMPLES]


def test_opendocument(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in [HEADER, *ROWS])
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="A">{rows}</table:table></office:body>')
    assert read("classify", tmp_path / "a.ods").examples == EXAMPLES


def test_workbooks_past_the_limits_are_refused(workbook, monkeypatch):
    path = workbook(Sheet=[HEADER])
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "far"
    book.save(path)
    with pytest.raises(HeedfulError, match="limit"):
        read("classify", path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (1 << 23))
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(HeedfulError, match="200 times its size"):
        read("classify", path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.tmx", "a.json"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"text,label\na,b\n"])
def test_a_file_that_is_not_what_its_name_says(file, name, content):
    with pytest.raises(HeedfulError, match=name):
        read("classify", file(name, content))


def test_parquet_classes_get_their_names(tmp_path, monkeypatch):
    names = {"_type": "ClassLabel", "names": ["O", "B-LOC"]}
    features = {"label": {"_type": "ClassLabel", "names": ["bad", "good"]}, "ner_tags": {"feature": names}}
    data = {"text": ["a", "b", "c"], "label": [1, 0, -1], "tokens": [["Goa"]] * 3, "ner_tags": [[1]] * 3}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(
        pyarrow.table(data, metadata=metadata), path := tmp_path / "a.parquet", row_group_size=2
    )
    dataset = read("classify", path)
    assert (dataset.examples, dataset.problems[0].line) == ([Labelled("a", "good"), Labelled("b", "bad")], 3)
    assert read("tag", path).examples == [Tagged(("Goa",), ("B-LOC",))] * 3
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(HeedfulError, match="pip install pyarrow"):
        read("classify", path)


SHAPES = {
    "array": RECORDS,
    "wrapped": {"description": "Tickets", "version": 2, "data": RECORDS},
    "by id": {"a": RECORDS[0], "b": RECORDS[1]},
    "pairs": ROWS,
    "lists": {key: [record[key] for record in RECORDS] for key in HEADER},
    "pandas columns": {key: {str(at): record[key] for at, record in enumerate(RECORDS)} for key in HEADER},
    "pandas split": {"columns": HEADER, "index": [0, 1], "data": ROWS},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_json_documents(file, shape, indent):
    dataset = read("classify", file("a.json", json.dumps(SHAPES[shape], indent=indent)))
    assert (dataset.examples, dataset.problems) == (EXAMPLES, [])


def test_json_faults_have_their_lines(file):
    records = [*RECORDS, {"text": "No label"}]
    assert read("classify", file("a.json", json.dumps({"rows": records}, indent=1))).problems[0].line == 11
    assert read("classify", file("a.json", json.dumps(records))).problems[0].line == 3
    with pytest.raises(HeedfulError, match="line 7: not valid JSON"):
        read("classify", file("a.json", json.dumps(RECORDS, indent=1)[:62]))
    with pytest.raises(HeedfulError, match=r"several lists of records \(train, test\)"):
        read("classify", file("a.json", json.dumps({"train": RECORDS, "test": RECORDS})))


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_deep_nesting_is_refused(file, name, depth):
    with pytest.raises(HeedfulError, match="nested more than 100 deep"):
        read("classify", file(name, '{"text": "a", "label": "b", "c": ' + "[" * depth + "]" * depth + "}"))


def tmx(units, start="", encoding="UTF-8"):
    body = "\n".join(
        "<tu><note>x</note>"
        + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit)
        + "</tu>"
        for unit in units
    )
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>{start}<tmx><header srclang="EN-US"/><body>\n{body}</body></tmx>'
    )


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_tmx(file, encoding):
    bold = '<bpt i="1">&lt;b></bpt>One<ept i="1">&lt;/b></ept> &amp; <hi>all</hi>'
    units = [[("hi-IN", "एक"), ("en-US", bold)], [("en", "Two"), ("hi", "दो")], [("en", "Three")]]
    path = file("a.tmx", tmx(units, '<!DOCTYPE tmx SYSTEM "tmx14.dtd">', encoding), encoding)
    dataset = read("translate", path)
    assert (dataset.examples, dataset.languages) == ([Pair("One & all", "एक"), Pair("Two", "दो")], ("en", "hi"))
    assert [problem.line for problem in dataset.problems] == [4]
    assert read("translate", path, languages=("hi", "en")).examples[1] == Pair("दो", "Two")


def test_tmx_with_three_languages_needs_a_choice(file):
    path = file("a.tmx", tmx([[("en", "One"), ("hi", "एक"), ("de", "Eins")]]))
    with pytest.raises(HeedfulError, match=r"'de'.*--source"):
        read("translate", path)
    assert read("translate", path, languages=("en", "de")).examples == [Pair("One", "Eins")]


@pytest.mark.parametrize("start", ['<!DOCTYPE tmx [<!ENTITY a "aaaa">]>', '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'])
def test_tmx_entities_are_refused(file, start):
    with pytest.raises(HeedfulError, match="entity 'a'"):
        read("translate", file("a.tmx", tmx([[("en", "&a;"), ("hi", "एक")]], start)))


def test_folders(file, tmp_path):
    file("mail/spam/1.txt", "Win\nnow\n"), file("mail/work/2.txt", "Agenda"), file("mail/stray.txt", "x")
    dataset = read("classify", tmp_path / "mail")
    assert (dataset.examples, len(dataset.problems)) == ([Labelled("Win\nnow", "spam"), Labelled("Agenda", "work")], 1)
    file("pairs/a.tsv", "One\tएक\n"), file("pairs/b.tsv", "Two\tदो\n"), file("pairs/README.md", "Pairs")
    assert [(pair.source, pair.corpus) for pair in read("translate", tmp_path / "pairs").examples] == [
        ("One", 0),
        ("Two", 1),
    ]


def test_a_very_long_text_is_cut_at_lines_and_loses_nothing(file, monkeypatch):
    monkeypatch.setattr(documents, "DOCUMENT_CHARACTERS", 100)
    monkeypatch.setattr(files, "_BLOCK", 64)
    text = "एक दो three\n" * 100
    parts = [document.text for document in read("generate", file("a.txt", text)).examples]
    assert ("".join(parts), len(parts) > 5, {part[-1] for part in parts}) == (text, True, {"\n"})


def test_what_comes_after_the_sample_still_counts(file):
    start = "".join(f"Sentence {n}\tवाक्य {n}\n" for n in range(3000))
    assert read("translate", file("a.tsv", start + '"Say ""hi"""\t"दो\nपंक्ति"\n')).examples[-1] == Pair(
        'Say "hi"', "दो\nपंक्ति"
    )
    for last in ('"Stop"\t"रुको"\n', '"Say ""hi"""\tदो\n' + start + 'A 5" nail\tकील\n'):
        assert read("translate", file("a.tsv", start + last)).examples[3000].source == last.split("\t")[0]
    rows = "".join(f"Request {n},{'card' if n < 3000 else 'loan'},{'web' if n % 2 else 'mail'}\n" for n in range(4000))
    with pytest.raises(HeedfulError, match="cannot tell"):
        read("classify", file("a.csv", rows))


@pytest.mark.parametrize(
    ("task", "row"),
    [("translate", "{0} {1}\tx{1}\n"), ("classify", '{{"text": "{0} {1}", "label": 1}}\n'), ("tag", "{0}{1} O\n\n")],
)
def test_memory_does_not_grow_with_the_data(file, monkeypatch, task, row):
    monkeypatch.setattr(spool, "KEPT_BYTES", 0)
    monkeypatch.setattr(table, "_SAMPLE_CHARACTERS", 1000)
    peaks = []
    for count in (2000, 6000):
        path = file("a.txt", "".join(row.format("x" * 3000, n) for n in range(count)))
        tracemalloc.start()
        assert len(read(task, path).examples) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@given(st.lists(st.text("a\r\u2028", max_size=3).map("x{}x".format), min_size=1), st.integers(6, 20))
def test_lines_do_not_depend_on_where_blocks_end(lines, size):
    text = "first\n" + "\r\n".join(lines)
    assert list(split_lines("a", [text[at : at + size] for at in range(0, len(text), size)])) == ["first", *lines]


KEYS = "text label data annotations result value labels start end tokens tags answer accept spans columns choices"
values = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["a b", "", "accept", "O", "[1]", 0.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@given(values, st.sampled_from(TASKS))
def test_any_json_gives_examples_or_a_message(tmp_path_factory, value, task):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(value))
    try:
        assert all(isinstance(found, Document | Labelled | Pair | Tagged) for found in read(task, path).examples)
    except HeedfulError as error:
        assert "any.json" in str(error)
