import pytest
from corpora import TINY, examples
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import heedful
from heedful import HeedfulError

NAMES = ("cat", "dog", "red")


def labelled(count, seed):
    return [(text, [name for name in NAMES if name in text.split()]) for text, _ in examples("classify", count, seed)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several") / "model"
    heedful.train("classify", labelled(400, 0), steps=150, config=TINY, output=folder, quiet=True)
    return folder


def test_a_text_gets_all_its_labels_or_none(folder):
    model = heedful.load(folder)
    both, none, blank = model.classify(["big red cat", "small blue big", ""])
    assert (sorted(both.labels), none.labels, blank.labels) == (["cat", "red"], [], [])
    assert both.label == both.labels[0] and sum(both.scores.values()) > 1.5
    assert model.training["calibration"]["temperature"] > 0


def test_metrics_are_those_of_scikit_learn(folder):
    model, texts = heedful.load(folder), [text for text, _ in labelled(80, 1)]
    gold = [labels for _, labels in labelled(60, 1) + labelled(20, 2)]
    binary = MultiLabelBinarizer(classes=NAMES).fit_transform
    wanted, given = binary(gold), binary([result.labels for result in model.classify(texts)])
    report = model.evaluate(list(zip(texts, gold, strict=True)))
    assert 0.5 < report["accuracy"] == pytest.approx(accuracy_score(wanted, given))
    for average in ("micro", "macro"):
        assert 1 > report[f"{average}_f1"] == pytest.approx(f1_score(wanted, given, average=average))


def test_a_model_of_one_label_a_text_gets_a_new_head_for_several():
    single = [(text, labels[0]) for text, labels in labelled(400, 0) if labels]
    base = heedful.train("classify", single, steps=60, config=TINY, quiet=True)
    assert base.classify("red cat").labels is None
    model = heedful.train("classify", labelled(400, 0), base=base, steps=30, quiet=True)
    assert model.evaluate(labelled(80, 1))["micro_f1"] > base.evaluate(labelled(80, 1))["micro_f1"]


def test_a_file_too_small_to_show_its_separator_is_read_by_the_models_labels(folder, tmp_path, capsys):
    (file := tmp_path / "valid.csv").write_text("text,label\nbig red cat,cat|red\nsmall dog,dog\n")
    report = heedful.load(folder).evaluate(file, errors=tmp_path / "errors.csv")
    assert (report["accuracy"], report["errors"], report["unknown_labels"]) == (1, 0, [])
    model = heedful.train("classify", labelled(100, 0), valid=file, base=folder, steps=2)
    assert model.training["validations"][0]["value"] == 1
    assert "misses" not in capsys.readouterr().err


def test_thresholds_must_match_the_labels(folder, tmp_path):
    for file in folder.glob("*.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes().replace(b'"thresholds": [', b'"thresholds": [0.5,'))
    with pytest.raises(HeedfulError, match="4 thresholds for 3 labels"):
        heedful.load(tmp_path)
