import csv
import json

import pytest


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_page_is_known_by_its_suffix_and_comes_out_in_utf8(run, model, tmp_path):
    page, terms, output = tmp_path / "a.HTML", tmp_path / "terms.csv", tmp_path / "b.html"
    page.write_text("<meta charset=utf-16>\n<p\nclass=x>Delhi</p>\n<pre>Delhi</pre>", encoding="utf-16")
    terms.write_text("Delhi,दिल्ली\n", encoding="utf-8")
    assert run("translate", model("translate"), "-i", page, "--glossary", terms, "-o", output).status == 0
    assert output.read_text("utf-8") == '<meta charset="utf-8">\n<p\nclass=x>दिल्ली</p>\n<pre>Delhi</pre>'
    assert "is the input too" in run("translate", model("translate"), "-i", page, "-o", page).err


def test_subtitles_from_standard_input(run, model):
    text = "1\n00:00:01,000 --> 00:00:02,000\nAsha goes.\n"
    result = run("translate", model("translate"), "--format", "srt", "--json", stdin=text)
    assert len(result.lines) == 1 and json.loads(result.out)["text"].splitlines()[:2] == text.splitlines()[:2]


def test_wrong_labels_are_written_and_stay_text(run, model, tmp_path):
    data, errors = tmp_path / "a.csv", tmp_path / "errors.csv"
    data.write_text("text,label\n=1+1,goes\n=1+1,walks\nAsha goes,flies\n")
    scores = json.loads(run("eval", model("classify"), data, "--errors", errors, "--json").out)
    rows = rows_of(errors)
    assert len(rows) == scores["errors"] == 2 and scores["accuracy"] == pytest.approx(1 / 3)
    assert {row["text"] for row in rows} == {"'=1+1", "Asha goes"}
    assert all(row["label"] != row["predicted"] for row in rows)
    assert "0.3333  (majority baseline 0.3333)" in run("eval", model("classify"), data).out
    assert "is the input too" in run("eval", model("classify"), data, "--errors", data).err


def test_the_entities_written_add_up_to_the_scores(run, model, data, tmp_path):
    other = tmp_path / "a.conll"
    other.write_text(data["tag"].read_text() + "Asha O\nto B-TIME\nGoa B-PER\n\n")
    scores = json.loads(run("eval", model("tag"), other, "--errors", tmp_path / "e.csv", "--json").out)
    rows, entities = rows_of(tmp_path / "e.csv"), sum(label["support"] for label in scores["per_label"].values())
    assert sum(bool(row["label"]) for row in rows) == round(entities * (1 - scores["recall"])) > 0
    assert all(f"[{row['entity']}]" in row["context"] for row in rows)


def test_the_worst_translation_comes_first(run, model, data, tmp_path):
    run("eval", model("translate"), data["translate"], "--errors", tmp_path / "e.csv")
    scores = [float(row["chrf++"]) for row in rows_of(tmp_path / "e.csv")]
    assert scores and scores == sorted(scores)
