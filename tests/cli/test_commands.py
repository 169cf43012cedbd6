import csv
import json
import sys

import pytest
from published import publish

KEYS = {
    "generate": {"text", "tokens", "finish_reason"},
    "tag": {"entities", "words"},
    "classify": {"label", "score", "scores"},
    "translate": {"text", "flags"},
}
METRICS = {
    "generate": {"bits_per_byte"},
    "tag": {"f1"},
    "classify": {"accuracy", "macro_f1"},
    "translate": {"chrf++", "bleu"},
}
GREEDY = {"generate": ["--temperature", "0", "--max-tokens", "8"], "translate": ["--max-tokens", "8"]}
TEXTS = ["Asha goes to Delhi", "", "Ravi\u2028walks"]


@pytest.mark.parametrize("task", KEYS)
def test_one_result_for_each_input_from_any_source(run, model, task, tmp_path):
    command = [task, model(task), *GREEDY.get(task, [])]
    text = "\r\n".join(TEXTS)
    (tmp_path / "in.txt").write_bytes(text.encode())
    plain = run(*command, *TEXTS)
    assert (plain.status, len(plain.lines), plain.lines[1]) == (0, 3, "")
    assert run(*command, stdin=text).out == plain.out
    assert run(*command, "-i", tmp_path / "in.txt", "-o", tmp_path / "out.txt").out == ""
    assert (tmp_path / "out.txt").read_bytes().decode() == plain.out
    results = [json.loads(line) for line in run(*command, "--json", stdin=text).out.splitlines()]
    assert [KEYS[task] <= set(result) for result in results] == [True] * 3
    assert not any(results[1].values())


@pytest.mark.parametrize("task", KEYS)
def test_eval(run, model, data, task):
    scores = json.loads(run("eval", model(task), data[task], "--json").out)
    assert {"examples", *METRICS[task]} <= set(scores)
    shown = run("eval", model(task), data[task]).out
    assert all(name in shown for name in METRICS[task])


def test_a_terminal_gets_the_prompt_and_the_same_continuation(run, model, monkeypatch):
    command = ["generate", model("generate"), "Asha goes", *GREEDY["generate"]]
    continuation = run(*command).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(*command).out == "Asha goes" + continuation


def test_a_table_comes_back_with_results(run, model, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text('id,Note,label\n007,"दिल्ली,\nGoa",x\n8,,y\n9,=1+1,z\n', encoding="utf-8")
    result = run("classify", model("classify"), "-i", source, "--text", "note", "-o", output)
    assert "formulas" in result.err
    with output.open(encoding="utf-8-sig", newline="") as stream:
        header, first, blank, formula = csv.reader(stream)
    assert header == ["id", "Note", "label", "predicted_label", "score"]
    assert (first[:3], blank, formula[1]) == (["007", "दिल्ली,\nGoa", "x"], ["8", "", "y", "", ""], "'=1+1")
    as_json = json.loads(run("classify", model("classify"), "-i", source, "--text", "2", "--json").lines[0])
    assert (as_json["label"], as_json["row"]["id"]) == (first[3], "007")


def test_json_lines_keep_their_own_keys(run, model):
    record = {"text": "Asha goes to Goa.", "meta": {"id": 1}}
    result = run("translate", model("translate"), "--text", "text", *GREEDY["translate"], stdin=json.dumps(record))
    assert json.loads(result.out).items() >= record.items()
    assert "predicted_text" in json.loads(result.out)


def test_a_blank_among_json_lines_keeps_its_place(run, model):
    command, text = ["classify", model("classify"), "--text", "text"], '{"text": "Asha"}\n\n{"text": "Ravi"}\n'
    assert [bool(line) for line in run(*command, stdin=text).lines] == [True, False, True]
    assert [bool(json.loads(line)["label"]) for line in run(*command, "--json", stdin=text).lines] == [
        True,
        False,
        True,
    ]


def test_json_keeps_both_columns_of_one_name(run, model):
    result = run("classify", model("classify"), "--text", "text", "--json", stdin="text,note,note\nAsha,a,b\n")
    assert json.loads(result.out)["row"] == ["Asha", "a", "b"]


def test_the_name_of_the_output_sets_its_form(run, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["classify", model("classify"), "Asha"]
    assert run(*command, "-o", "-").out == run(*command).out
    run(*command, "-o", "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [json.loads(run(*command, "--json").out)]
    run(*command, "--json", "-o", "lines.json")
    assert (tmp_path / "lines.json").read_text() == run(*command, "--json").out


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_eval_says_what_it_left_out(run, model, tmp_path, form):
    path = tmp_path / "a.csv"
    path.write_text("text,label\nAsha goes,goes\nRavi,\nRavi walks,walks\n")
    result = run("eval", model("classify"), path, *form)
    assert result.status == 0
    assert f"leave out 1 row that could not be used:\n  {path}, line 3: the label is empty" in result.err


def test_an_error_late_in_the_input_leaves_no_output(run, model, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("id,text\n" + "1,Asha\n" * 2100 + "2,a,b\n")
    result = run("classify", model("classify"), "-i", source, "-o", tmp_path / "out.csv")
    assert result.status == 2
    assert result.err.startswith(f"Error: {source}, line 2102: has 3 cells where the table has 2.")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tag", "MODEL", "Asha"], "classify"),
        (["classify", "./no-model", "Asha"], "no-model"),
        (["classify", "MODEL", "-i", "missing.txt"], "missing.txt: no such file"),
        (["classify", "MODEL", "-i", "empty.txt", "-o", "out.txt"], "empty.txt is empty"),
        (["classify", "MODEL", "Asha", "-i", "two.csv"], "not both"),
        (["classify", "MODEL", "-i", "two.csv"], "--text COL"),
        (["classify", "MODEL", "-i", "two.csv", "--text", "1", "-o", "two.csv"], "is the input too"),
        (["classify", "MODEL", "Asha", "-o", "nowhere/out.txt"], "folder does not exist"),
        (["classify", "MODEL", "Asha", "--threads", "0"], "threads"),
        (["eval", "MODEL", "empty.txt"], "empty.txt is empty"),
        (["train", "classify", "empty.txt", "-o", "new"], "empty.txt is empty"),
        (["train", "classify", "DATA", "-o", "new", "--time", "soon"], "soon"),
        (["train", "classify", "DATA", "-o", "new", "--steps", "1", "--arch", "rnn"], "rnn"),
        (["train", "classify", "DATA", "-o", "MODEL", "--steps", "1"], "--overwrite"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(run, model, data, tmp_path, monkeypatch, arguments, message):
    places = {"MODEL": model("classify"), "DATA": data["classify"]}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.txt").touch()
    (tmp_path / "two.csv").write_text("Asha goes,to Goa\nRavi walks,to Agra\n")
    result = run(*(places.get(argument, argument) for argument in arguments))
    assert (result.status, result.out, result.err.count("Error: ")) == (2, "", 1)
    assert message in result.err.split("Error: ")[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.txt", "two.csv"]


def test_a_checkpoint_is_tuned_exported_and_run(run, data, tmp_path):
    publish("bert-classify", tmp_path / "base")
    tuning = ["train", "classify", data["classify"], "--from", tmp_path / "base", "--steps", "2"]
    assert run(*tuning, "-o", tmp_path / "tuned").status == 0
    assert run("export", tmp_path / "tuned", "-o", tmp_path / "exported").status == 0
    options = ["Asha goes", "--json", "--precision", "float32"]
    tuned, exported = (run("classify", tmp_path / name, *options).out for name in ("tuned", "exported"))
    assert set(json.loads(tuned)["scores"]) == {"goes", "walks"}
    assert json.loads(exported)["scores"] == pytest.approx(json.loads(tuned)["scores"], abs=1e-5)
