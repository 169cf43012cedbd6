import csv
import io
import json
import sys
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from heedful.cli.options import Streams
from heedful.cli.pipeline import Pipeline
from heedful.data import annotated
from heedful.data.reading import read
from heedful.errors import HeedfulError
from heedful.tasks.results import Classification, MultiClassification, Translation


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shout(texts):
    return [Classification(text.upper(), 0.5) if text else Classification() for text in texts]


def predict(source, output, column=None, model=shout, as_json=False):
    Pipeline("classify", Streams(None, Path(source), Path(output), column, as_json)).run(model)
    return Path(output)


def written_back(lines, output, source="in.csv"):
    Path(source).write_text("\n".join(lines), encoding="utf-8")
    return predict(source, output, "text").read_text(encoding="utf-8")


def sheet(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


def test_a_table_is_written_back_for_a_spreadsheet():
    text = written_back(["id;Label;text", '-1;x;"a;', 'नमस्ते"', "", "2;@b;=1+1", "3"], "out.csv")
    assert text.startswith("\ufeff")
    assert list(csv.reader(io.StringIO(text[1:]), delimiter=";")) == [
        ["id", "Label", "text", "predicted_label", "score"],
        ["-1", "x", "a;\nनमस्ते", "A;\nनमस्ते", "0.5000"],
        [],
        ["2", "'@b", "'=1+1", "'=1+1", "0.5000"],
        ["3", "", "", "", ""],
    ]


@pytest.mark.parametrize("name", ["out.txt", "out.tsv", "out.csv"])
def test_only_cells_that_need_it_are_guarded(name):
    running = ["=1+1", " =A1", "-2+3", "+B2", "@SUM(A1)", "+cmd|' /C calc'!A0", "-'a.xlsx'!A1"]
    misread, harmless = ["-- so it goes", "@asha thanks!", "- 2 eggs"], ["-5", "+1.5%", "-----", "=)", "a=1"]
    cells = running + misread + harmless
    lines = written_back(["text", *cells], name).split("\n")[1:-1]
    guarded = [cell for cell, line in zip(cells, lines, strict=True) if not line.startswith(cell)]
    assert guarded == (running + misread if name == "out.csv" else running)


def test_json_lines_lose_nothing_as_a_table():
    lines = ['{"text": "a", "meta": {"text": 1}, "rare": null}', "", *['{"text": "b"}'] * 2000]
    rows = [row[:4] for row in csv.reader(io.StringIO(written_back(lines, "out.csv", "in.jsonl")[1:]))]
    assert rows[:4] == [["text", "meta", "rare", "label"], ["a", '{"text": 1}', "", "A"], [], ["b", "", "", "B"]]
    with pytest.raises(HeedfulError, match="'late' first occurs too late"):
        written_back([*lines, '{"text": "c", "late": 1}'], "out.csv", "in.jsonl")


@pytest.mark.parametrize(("name", "text"), [("a.csv", "Fine; thanks"), ("a.csv", "a | b"), ("a.tsv", "Well, no")])
def test_punctuation_does_not_split_a_single_column(name, text):
    lines = written_back(["text", text, "Plain"], "out.jsonl", name).splitlines()
    assert [json.loads(line)["row"]["text"] for line in lines] == [text, "Plain"]


def test_a_row_that_would_lose_cells_is_an_error():
    with pytest.raises(HeedfulError, match="line 4: has 3 cells"):
        written_back(["id,text", "1,a", "2,b", "3,c,d"], "out.csv")


def test_a_workbook_comes_back_with_its_types_and_without_formulas():
    rows = [
        ["id", "opened", "done", "Message"],
        ["007", datetime(2024, 2, 1), True, "नमस्ते"],
        [12.5, datetime(2024, 2, 1, 9, 30), False, "=1+1"],
        ["#N/A", None, None, "<r>a & b</r>"],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["D3"].data_type = "s"
    book.save("in.xlsx")
    cells = sheet(predict("in.xlsx", "out.xlsx"))
    assert [[cell.value for cell in row] for row in cells] == [
        [*rows[0], "label", "score"],
        *([*row, row[3].upper(), 0.5] for row in rows[1:]),
    ]
    assert "f" not in {cell.data_type for row in cells for cell in row}
    assert (
        predict("in.xlsx", "out.csv").read_text(encoding="utf-8").split("\n")[1]
        == "007,2024-02-01,TRUE,नमस्ते,नमस्ते,0.5000"
    )
    with pytest.raises(HeedfulError, match="is the input too"):
        predict("in.xlsx#Sheet", "in.xlsx")


@pytest.mark.parametrize(
    ("text", "message"), [("a" * 40_000, "32,767 characters"), ("a\nb\nc", "3 rows")], ids=range(2)
)
def test_what_a_sheet_cannot_hold_is_never_cut(monkeypatch, text, message):
    monkeypatch.setattr(annotated, "XLSX_ROWS", 3)
    Path("in.txt").write_text(text)
    with pytest.raises(HeedfulError, match=message):
        predict("in.txt", "out.xlsx")
    assert [path.name for path in Path().iterdir()] == ["in.txt"]


def test_parquet_and_json_arrays_keep_their_columns():
    records = [{"id": 2**60, "day": date(2024, 2, 1), "text": "a"}, {"id": 1, "day": None, "text": None}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "in.parquet")
    first, second = map(json.loads, predict("in.parquet", "out.jsonl").read_text().splitlines())
    assert (first["id"], first["day"], first["label"], second["label"]) == (2**60, "2024-02-01", "A", None)
    assert sheet(predict("in.parquet", "out.xlsx"))[1][0].value == str(2**60)
    Path("in.json").write_text(json.dumps([{"text": "a", "n": [1]}, {"text": "b"}], indent=1))
    assert [(row.get("n"), row["label"]) for row in json.loads(predict("in.json", "out.json").read_text())] == [
        ([1], "A"),
        (None, "B"),
    ]


def test_a_folder_gives_one_result_for_each_file(capsys):
    Path("docs/old").mkdir(parents=True)
    Path("docs/a.txt").write_text("one\n\ntwo")
    Path("docs/old/b.md").write_text("दो", encoding="utf-16")
    Path("docs/c.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    results = map(json.loads, predict("docs", "out.jsonl").read_text(encoding="utf-8").splitlines())
    assert [(result["file"], result["label"]) for result in results] == [("a.txt", "ONE\n\nTWO"), ("old/b.md", "दो")]
    assert "Skipped docs/c.png" in capsys.readouterr().err
    assert [row[0].value for row in sheet(predict("docs", "docs/out.xlsx"))] == ["file", "a.txt", "old/b.md"]


def test_json_has_labels_only_where_a_text_may_have_several():
    Path("in.txt").write_text("one\ntwo\n")
    results = [Classification("a", 0.9), MultiClassification("a", 0.9, {}, ["a"])]
    lines = predict("in.txt", "out.txt", model=lambda texts: results, as_json=True).read_text().splitlines()
    assert ["labels" in line for line in lines] == [False, True] and results[0].labels is None


def test_translated_documents_go_to_a_folder_of_their_own():
    def translate(output):
        pipeline = Pipeline("translate", Streams(None, Path("docs"), Path(output)), by_suffix=True)
        pipeline.run(lambda texts, format: [Translation(format or text.upper(), []) for text in texts])

    Path("docs/old").mkdir(parents=True)
    Path("docs/old/a.txt").write_bytes(b"one\r\n\r\ntwo")
    Path("docs/b.html").write_text("<p>One</p>")
    translate("hindi")
    assert Path("hindi/b.html").read_text() == "html"
    assert Path("hindi/old/a.txt").read_bytes() == b"ONE\r\n\r\nTWO"
    with pytest.raises(HeedfulError, match="already holds something"):
        translate("docs")
    assert sorted(path.name for path in Path().iterdir()) == ["docs", "hindi"]


def test_several_labels_are_written_as_they_are_read():
    def model(texts):
        return [MultiClassification("a", 0.9, {"a": 0.9, "b": 0.6}, text.split()[1:]) for text in texts]

    Path("in.txt").write_text("both a b\nnone\none b\n")
    examples = read("classify", predict("in.txt", "out.csv", model=model)).examples
    assert [example.labels for example in examples] == [("a", "b"), (), ("b",)]


def test_progress_counts_rows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    written_back(["text", '"two', 'lines"', "b"], "out.csv")
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl"])
def test_a_written_table_reads_back(name):
    rows = [('He said "no",\ttwice', "01"), ("नमस्ते\nदुनिया", "NA")]
    annotated.write_table(Path(name), ["text", "label"], rows)
    assert [(example.text, example.label) for example in read("classify", name).examples] == rows


@pytest.mark.parametrize("source", ["in.txt", "in.csv", "in.jsonl"])
def test_a_file_named_json_is_json(source):
    Path(source).write_text({"in.txt": "a\nb\n", "in.csv": "text\na\nb\n"}.get(source, '{"text": "a"}\n{"text": "b"}'))
    assert [record["label"] for record in json.loads(predict(source, "out.json").read_text())] == ["A", "B"]


def test_parquet_comes_back_with_its_types():
    columns = {"text": ["a", None, "c"], "label": pyarrow.array([1, 0, 1], "int8"), "day": [date(2024, 1, 2)] * 3}
    pyarrow.parquet.write_table(table := pyarrow.table(columns), "in.parquet", row_group_size=2)
    written = pyarrow.parquet.read_table(predict("in.parquet", "out.parquet"))
    assert written.select(list(columns)) == table
    assert written.drop(list(columns)).to_pydict() == {"predicted_label": ["A", None, "C"], "score": [0.5, None, 0.5]}
