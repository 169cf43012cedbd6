"""Whole comparisons of barely trained models."""

import json
from dataclasses import asdict
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from corpora import TINY, examples

import heedful
from heedful.cli.main import main
from heedful.compare import contest, run
from heedful.compare.exams import exam_for
from heedful.compare.folder import Folder
from heedful.compare.material import built_in_material
from heedful.compare.report import marked_pieces
from heedful.errors import HeedfulError

QUICK = {"steps": 12, "config": TINY | {"validations": 2}, "precision": "float32", "quiet": True}


def classifiers(folder, data=None, **changes):
    return run.compare(
        "classify", data or examples("classify"), output=folder, **QUICK | {"arch": "mean,cls"} | changes
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def training(monkeypatch):
    """Lists the runs that are trained, and raises `faults[architecture]` in place of training that one."""
    spy = SimpleNamespace(runs=[], faults={})

    def train(*arguments, arch, seed, **options):
        if arch in spy.faults:
            raise spy.faults[arch]
        spy.runs.append((arch, seed))
        return heedful.train(*arguments, arch=arch, seed=seed, **options)

    monkeypatch.setattr(contest, "train", train)
    return spy


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("generate", ["transformer", "window:window=2"]),
        ("tag", ["transformer", "transformer:positions=none"]),
        ("classify", ["mean", "decoder"]),
        ("translate", ["rnn", "pooled-add"]),
    ],
)
def test_scores_are_those_of_eval_with_one_vocabulary_and_like_sizes(task, names, tmp_path):
    test = examples(task, 40, seed=1)
    found = heedful.compare_architectures(task, examples(task), test=test, arch=names, output=tmp_path, **QUICK)
    assert [standing.name for standing in found.architectures] == names
    folders = [tmp_path / "runs" / f"{name.replace(':', '_')}-seed0" for name in names]
    for standing, folder in zip(found.architectures, folders, strict=True):
        expected = heedful.load(folder, precision="float32").evaluate(test)
        for key, estimate in standing.scores.items():
            assert estimate.value == pytest.approx(expected[key], rel=1e-4)
        assert standing.steps == 12
        assert standing.parameters == pytest.approx(found.architectures[0].parameters, rel=0.2)
    assert len({(folder / "tokenizer.json").read_bytes() for folder in folders}) == 1
    assert json.loads((tmp_path / "results.json").read_bytes()) == json.loads(json.dumps(asdict(found)))
    drawings = [ElementTree.parse(file) for file in (tmp_path / "plots").iterdir()]
    assert len(drawings) == (tmp_path / "report.html").read_text(encoding="utf-8").count("<svg") >= 8


def test_it_goes_on_after_an_interruption_to_the_same_scores(tmp_path, training):
    unbroken = classifiers(tmp_path / "whole", seeds=2)
    training.faults["cls"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        classifiers(tmp_path / "broken", seeds=2)
    training.faults.clear()
    training.runs.clear()
    resumed = classifiers(tmp_path / "broken", seeds=2)
    assert training.runs == [("cls", 0), ("mean", 1), ("cls", 1)]
    assert [own.scores for own in resumed.architectures] == [own.scores for own in unbroken.architectures]


def test_a_failed_run_is_reported_and_tried_again_while_the_others_stand(tmp_path, training):
    training.faults["mean"] = MemoryError("no room")
    found = classifiers(tmp_path)
    assert [own.name for own in found.architectures] == ["cls"]
    assert "mean, seed 0, failed: MemoryError: no room" in Page(tmp_path / "report.html").text
    training.faults.clear()
    assert classifiers(tmp_path).failures == []
    assert training.runs == [("cls", 0), ("mean", 0)]


def test_runs_under_other_conditions_are_never_mixed(tmp_path, training):
    classifiers(tmp_path, arch="mean")
    for name, change in {"budget": {"steps": 13}, "data": {"data": examples("classify", seed=2)}}.items():
        with pytest.raises(HeedfulError, match=f"whose {name} differed"):
            classifiers(tmp_path, **change)
    classifiers(tmp_path, arch="cls", steps=13, overwrite=True)
    assert [own.steps for own in classifiers(tmp_path, steps=13).architectures] == [13, 13]
    assert training.runs == [("mean", 0), ("cls", 0), ("mean", 0)]


def test_conditions_may_change_until_a_run_has_finished(tmp_path, training, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    training.faults["mean"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        classifiers("~/out", arch="mean", steps=10_000)
    classifiers("~/out", arch="cls")
    assert training.runs == [("cls", 0)] and (tmp_path / "out" / "report.html").exists()


def test_a_table_that_has_no_truth_value_may_be_the_test_set(tmp_path):
    class Table(list):
        def __bool__(self):
            raise ValueError("ambiguous")

    found = classifiers(tmp_path, arch="mean", test=Table(examples("classify", 40, seed=1)))
    assert found.setup.examples["test"] == 40


@pytest.mark.parametrize("name", ["report.html", "comparison.json"])
def test_a_folder_with_the_users_files_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(HeedfulError, match="not empty"):
        classifiers(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_users_text_stays_text_and_nothing_is_fetched(tmp_path):
    hostile = '</td></script><script>x</script><img src=x onerror="x">{{ 7*7 }}'
    classifiers(tmp_path, [(f"{hostile} {text}", f"{hostile} {label}") for text, label in examples("classify")])
    page = Page(tmp_path / "report.html")
    assert hostile in page.text
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert page.attributes.isdisjoint({"src", "href", "onerror"})


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("classify", {"arch": "mean,rnn"}, "no architecture 'rnn'"),
        ("classify", {"arch": "mean,mean"}, "twice"),
        ("classify", {"arch": "mean:widht=8"}, "unknown setting 'widht'"),
        ("classify", {"arch": "mean:../x"}, "Cannot read"),
        ("classify", {"seeds": 0}, "seeds must be"),
        ("classify", {"beam": 2}, "does not apply"),
        ("classify", {"lengths": "5"}, "for the built-in tasks"),
        ("classify", {"data": None}, "Name a file"),
        ("copy", {}, "makes its own data"),
        ("copy", {"data": None, "lengths": "5,1000"}, "from 3 to 200"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, task, options, message):
    with pytest.raises(HeedfulError, match=message):
        run.compare(task, output=tmp_path / "out", **{"data": examples("classify")} | options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("task", ["copy", "reverse"])
def test_accuracy_by_position_follows_the_source(task):
    material = built_in_material(task, [3, 6])
    assert set(material.train).isdisjoint(material.test)

    def forgets_the_first_letter(texts, **options):
        kept = [["?", *text.split()[1:]] for text in texts]
        return [SimpleNamespace(text=" ".join(row if task == "copy" else reversed(row))) for row in kept]

    answers = exam_for(task, None).sit(SimpleNamespace(translate=forgets_the_first_letter), material.test)
    right = {b.key: {name: sum(row[0] for row in rows) for name, rows in b.parts.items()} for b in answers.breakdowns}
    assert right["length"] == {"3": 2 * 200, "6": 5 * 200}
    assert right["position-3"] == {"1": 0, "2": 200, "3": 200}


def test_marks_show_where_an_output_departs():
    assert marked_pieces(exam_for("copy", None), "a c b", "a b") == [("a", False), ("c", True), ("b", True)]
    assert marked_pieces(exam_for("translate", None), "है। घर", "स्कूल है") == [("है।", False), ("घर", True)]


def test_the_command_prints_a_table_and_times_steps(tmp_path, capsys):
    arguments = "compare reverse --lengths 3,5 --arch rnn --steps 3 --precision float32 --step-times -o"
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*arguments.split(), str(tmp_path)])
    [rnn] = json.loads((tmp_path / "results.json").read_bytes())["architectures"]
    header, row, *_ = capsys.readouterr().out.splitlines()
    assert header.split()[0] == "architecture"
    assert row.split()[:2] == ["rnn", f"{rnn['scores']['letter_accuracy']['value']:.3f}"]
    assert list(rnn["step_times"]["1"]) == ["8", "32", "128", "512"]


def test_plots_that_a_new_report_lacks_are_removed_but_not_a_users_own(tmp_path):
    folder = Folder(tmp_path, {}, overwrite=False)
    folder.write_plots({"gap": "<svg>gap</svg>"})
    folder.write("report.html", "<figure><svg>gap</svg></figure>")
    folder.write("plots/mine.svg", "<svg>mine</svg>")
    folder.write_plots({"size": "<svg>size</svg>"})
    assert {file.name for file in (tmp_path / "plots").iterdir()} == {"mine.svg", "size.svg"}
