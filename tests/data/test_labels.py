import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.examples import Columns, Labelled, is_multi_label
from heedful.data.reading import read
from heedful.errors import HeedfulError

ROWS = [("Card lost", ("card",)), ("Fee on my card", ("card", "fee")), ("Hello", ()), ("A fee, why", ("fee",))]
EXPECTED = [Labelled(text, labels[0] if len(labels) == 1 else labels) for text, labels in ROWS]


def table(header, cells):
    stream = io.StringIO()
    csv.writer(stream).writerows([header.split(), *((text, *cells(labels)) for text, labels in ROWS)])
    return stream.getvalue()


def lines(record):
    return "".join(json.dumps({"text": text, **record(labels)}) + "\n" for text, labels in ROWS)


def flags(labels, no=0, yes=1):
    return [yes if name in labels else no for name in ("card", "fee")]


def studio(text, labels):
    result = [{"from_name": "topic", "type": "choices", "value": {"choices": labels}}] * bool(labels)
    return {"id": 1, "data": {"text": text, "label": "imported"}, "annotations": [{"result": result}]}


FORMS = {
    "lists.jsonl": lines(lambda labels: {"labels": labels}),
    "cats.jsonl": lines(lambda labels: {"cats": {name: float(name in labels) for name in ("card", "fee")}}),
    "prodigy.jsonl": lines(lambda labels: {"accept": labels, "answer": "accept"}),
    "studio.json": json.dumps([studio(*row) for row in ROWS]),
    "fasttext.txt": "".join(f"{''.join(f'__label__{label} ' for label in labels)}{text}\n" for text, labels in ROWS),
    "bars.csv": table("text label", lambda labels: ["|".join(labels)]),
    "semicolons.csv": table("text label", lambda labels: ["; ".join(labels)]),
    "doccano.csv": table("text label", lambda labels: ["#".join(labels)]),
    "pandas.csv": table("text label", lambda labels: [str(list(labels))]),
    "numpy.csv": table("text label", lambda labels: [str(list(labels)).replace(",", "")]),
    "flags.csv": table("text card fee", flags),
    "crosses.csv": table("text card fee", lambda labels: flags(labels, "", "x")),
}


@pytest.mark.parametrize("name", FORMS)
def test_several_labels_in_every_form(file, name):
    dataset = read("classify", file(name, FORMS[name]))
    assert (dataset.examples, dataset.problems) == (EXPECTED, [])
    assert "several labels, and 1 have none" in dataset.notes[-1]


@pytest.mark.parametrize("kind", [list, tuple, set])
def test_several_labels_from_python(kind):
    assert read("classify", [(text, kind(labels)) for text, labels in ROWS]).examples == EXPECTED
    assert read("classify", EXPECTED).examples == EXPECTED


@pytest.mark.parametrize("choice", ["card,fee", "2, 3", ["card", "fee"]])
def test_label_names_several_columns(file, choice):
    path = file("a.csv", table("text card fee test", lambda labels: [*flags(labels), 1]) + "Odd,2,0,1\nGap,,,1\n")
    dataset = read("classify", path, Columns(label=choice))
    assert (dataset.examples, [problem.line for problem in dataset.problems]) == (EXPECTED, [6, 7])


@pytest.mark.parametrize(
    "labels",
    [
        ["Billing, refunds", "Billing", "refunds"],
        ["Paris, France", "Lyon, France", "Nice, France", "Paris"],
        ["Sport|Tennis", "Sport|Golf", "Sport", "News"],
        ["C#", "C", "F#"],
        ["[urgent]", "[1-2]"],
    ],
)
def test_a_label_that_merely_holds_a_mark_stays_whole(labels):
    assert [example.label for example in read("classify", [("text", label) for label in labels]).examples] == labels


def test_commas_separate_only_where_labels_plainly_combine():
    dataset = read("classify", [("text", cell) for cell in ("1", "2", "3", "1,2", "2,3", "3, 1")])
    assert dataset.examples[-1].labels == ("1", "3")
    assert "took ',' to separate" in dataset.notes[0]


def test_one_label_each_is_not_multi_label(file):
    dataset = read("classify", [("a", ["x"]), ("b", ["y"]), ("c", [])])
    assert (is_multi_label(dataset.examples), [problem.line for problem in dataset.problems]) == (False, [3])
    one_hot = read("classify", file("a.csv", "text,card,fee\nLost,1,0\nWhy,0,1\n"))
    assert one_hot.examples == [Labelled("Lost", "card"), Labelled("Why", "fee")]
    flagged = read("classify", file("b.csv", "text,label,checked\nLost,1,0\nWhy,0,1\n"))
    assert flagged.examples == [Labelled("Lost", "1"), Labelled("Why", "0")]


def test_a_missing_label_is_not_an_empty_set():
    dataset = read("classify", [("a", ["x", "y"]), ("b", ["y"]), ("c", None)])
    assert [(problem.line, problem.message) for problem in dataset.problems] == [(3, "the label is missing")]


def test_a_vector_without_names_is_refused():
    with pytest.raises(HeedfulError, match="other than names"):
        read("classify", [("a", [0, 1, 1]), ("b", [1, 0, 0])])


@given(st.lists(st.sets(st.text("ab,|;#['é", min_size=1, max_size=4), min_size=1, max_size=3), min_size=1, max_size=6))
def test_labels_in_lists_are_never_changed(sets):
    assert [set(example.labels) for example in read("classify", [("a", each) for each in sets]).examples] == sets


@pytest.mark.parametrize(("offered", "expected"), [("AA", ["A", "not A"]), ("BA", ["A"])])
def test_rejections_count_where_prodigy_offered_one_label(offered, expected):
    answers = zip(offered, ("reject", "accept"), strict=True)
    records = [{"text": answer, "_task_hash": 1, "label": label, "answer": answer} for label, answer in answers]
    assert [example.label for example in read("classify", records).examples] == expected


def test_an_annotators_remark_is_no_label():
    tasks = [studio(*row) for row in ROWS]
    tasks[0]["annotations"][0]["result"].append({"from_name": "notes", "value": {"text": ["unsure"]}})
    assert read("classify", tasks).examples == EXPECTED
