import csv
import gzip
import io
import threading
from pathlib import Path

import pytest

from heedful.data import files
from heedful.data.annotated import TableWriter
from heedful.data.files import stream_lines
from heedful.data.inputs import Item, chunks, live_chunks, table_items
from heedful.data.output import whole_file
from heedful.errors import HeedfulError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lines_end_only_at_line_ends(file, encoding, pack):
    path = file("a", pack("एक\u2028दो\r\n\na\rb\x85c\nlast".encode(encoding)))
    assert list(stream_lines(path, [])) == ["एक\u2028दो", "", "a\rb\x85c", "last"]


def test_text_after_a_long_ascii_start_is_utf8(file):
    start = b"plain text\n" * 200_000
    assert list(stream_lines(file("a", start + "नमस्ते\n".encode()), []))[-1] == "नमस्ते"
    with pytest.raises(HeedfulError, match="line 200001: these bytes"):
        list(stream_lines(file("a", start + b"\xff\n"), []))


def test_a_line_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(HeedfulError, match="line 2: longer than 100"):
        list(stream_lines(file("a", "a\n" + "b" * 500), []))


def test_chunks_are_bounded_in_count_and_in_size():
    assert [len(chunk) for chunk in chunks([Item("a")] * 5, 2)] == [2, 2, 1]
    assert [len(chunk) for chunk in chunks([Item("a" * 600_000)] * 3, 100)] == [2, 1]


def test_a_pause_in_the_input_ends_a_chunk():
    answered = threading.Event()

    def items():
        yield Item("first")
        answered.wait(30)
        raise HeedfulError("bad line")

    found = live_chunks(items(), 100)
    assert next(found) == [Item("first")]
    answered.set()
    with pytest.raises(HeedfulError, match="bad line"):
        next(found)


def written_back(lines, path):
    table, items = table_items("a.csv", iter(lines), "text")
    stream = io.StringIO()
    writer = TableWriter(stream, table, ["label"], path)
    for item in items:
        writer.write(item, [item.text.upper()])
    return stream.getvalue()


def test_a_table_is_written_back_for_a_spreadsheet():
    lines = ["id;Label;text", '-1;x;"a;', 'नमस्ते"', "", "2;@b;=1+1", "3"]
    text = written_back(lines, Path("out.csv"))
    assert text.startswith("\ufeff")
    assert list(csv.reader(io.StringIO(text[1:]), delimiter=";")) == [
        ["id", "Label", "text", "predicted_label"],
        ["-1", "x", "a;\nनमस्ते", "A;\nनमस्ते"],
        [],
        ["2", "'@b", "'=1+1", "'=1+1"],
        ["3", "", "", ""],
    ]


@pytest.mark.parametrize("name", [None, "out.tsv", "out.csv"])
def test_only_cells_that_need_it_are_guarded(name):
    running = ["=1+1", " =A1", "-2+3", "+B2", "@SUM(A1)", "+cmd|' /C calc'!A0", "-'a.xlsx'!A1"]
    misread, harmless = ["-- so it goes", "@asha thanks!", "- 2 eggs"], ["-5", "+1.5%", "-----", "=)", "a=1"]
    cells = running + misread + harmless
    lines = written_back(["text", *cells], name and Path(name)).split("\n")[1:-1]
    guarded = [cell for cell, line in zip(cells, lines, strict=True) if not line.startswith(cell)]
    assert guarded == (running + misread if name == "out.csv" else running)


def test_json_lines_lose_nothing_as_a_table():
    lines = ['{"text": "a", "meta": {"text": 1}, "rare": null}', "", *['{"text": "b"}'] * 2000]
    rows = list(csv.reader(io.StringIO(written_back(lines, None))))
    assert rows[:4] == [["text", "meta", "rare", "label"], ["a", '{"text": 1}', "", "A"], [], ["b", "", "", "B"]]
    with pytest.raises(HeedfulError, match="'late' first occurs too late"):
        written_back([*lines, '{"text": "c", "late": 1}'], None)


@pytest.mark.parametrize(("name", "text"), [("a.csv", "Fine; thanks"), ("a.csv", "a | b"), ("a.tsv", "Well, no")])
def test_punctuation_does_not_split_a_single_column(name, text):
    _, items = table_items(name, iter(["text", text, "Plain"]), None)
    assert [item.text for item in items] == [text, "Plain"]


def test_a_row_that_would_lose_cells_is_an_error():
    with pytest.raises(HeedfulError, match="line 4: has 3 cells"):
        written_back(["id,text", "1,a", "2,b", "3,c,d"], None)


def test_a_failed_write_leaves_the_old_file(file, tmp_path):
    path = file("out.txt", "old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_rewritten_file_keeps_its_link_and_its_permissions(file, tmp_path):
    path, link = file("out.txt", "old"), tmp_path / "link"
    path.chmod(0o600)
    link.symlink_to(path)
    with whole_file(link) as stream:
        stream.write("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)
