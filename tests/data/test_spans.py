import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.examples import Columns, Tagged
from heedful.data.reading import read
from heedful.data.spans import tag_spans
from heedful.text.tags import entity_spans
from heedful.text.words import word_spans

TEXT, SPANS = "🙂 Asha's in नई दिल्ली.", [[2, 6, "PER"], [12, 21, "LOC"]]
WORDS, TAGS = ["🙂", "Asha", "'", "s", "in", "नई", "दिल्ली", "."], ["O", "B-PER", "O", "O", "O", "B-LOC", "I-LOC", "O"]
NAMED = [{"start": start, "end": end, "label": label} for start, end, label in SPANS]
STUDIO = [{"start": start, "end": end, "text": TEXT[start:end], "labels": [label]} for start, end, label in SPANS]
RECORDS = {
    "spaCy pair": [TEXT, {"entities": SPANS}],
    "spaCy Doc": {"text": TEXT, "ents": NAMED, "tokens": [{"id": 0, "start": 0, "end": 1}], "spans": {}},
    "spaCy groups": {"text": TEXT, "spans": {"sc": NAMED}},
    "Prodigy": {"text": TEXT, "_task_hash": 1, "tokens": [{"text": "🙂"}], "spans": NAMED, "answer": "accept"},
    "doccano": {"id": 1, "text": TEXT, "label": SPANS, "Comments": []},
    "doccano data": {"id": 1, "data": TEXT, "label": SPANS},
    "doccano relations": {
        "text": TEXT,
        "entities": [
            {"id": 1, "label": label, "start_offset": start, "end_offset": end} for start, end, label in SPANS
        ],
        "relations": [],
    },
    "Label Studio": {
        "data": {"ner": TEXT},
        "annotations": [{"result": [{"type": "labels", "value": value} for value in STUDIO]}, {"was_cancelled": True}],
        "predictions": [],
    },
    "Label Studio, short": {"id": 1, "text": TEXT, "label": STUDIO, "annotator": 1},
    "UTF-16 offsets": {"text": TEXT, "label": [[start + 1, end + 1, label] for start, end, label in SPANS]},
    "spaces and repeats": {"text": TEXT, "label": [[1, 6, "PER"], *SPANS]},
    "lists": {"tokens": WORDS, "ner_tags": TAGS, "pos_tags": ["X"] * 8},
    "spaced": {"sentence": " ".join(WORDS), "tags": " ".join(TAGS)},
}
EXPECTED = [Tagged(tuple(WORDS), tuple(TAGS))] * 2


def saved(rows, **options):
    stream = io.StringIO()
    csv.writer(stream, **options).writerows(rows)
    return stream.getvalue()


@pytest.mark.parametrize("tool", RECORDS)
def test_exports_as_json_lines_as_json_and_as_objects(file, tool):
    records = [RECORDS[tool]] * 2
    for data in (file("a.jsonl", "\n".join(map(json.dumps, records))), file("a.json", json.dumps(records)), records):
        dataset = read("tag", data)
        assert (dataset.examples, dataset.problems) == (EXPECTED, [])


TABLES = {
    "studio.csv": saved([("id", "text", "label"), *[(1, TEXT, json.dumps(STUDIO))] * 2]),
    "studio.tsv": saved([("id", "text", "label"), *[(1, TEXT, json.dumps(STUDIO))] * 2], delimiter="\t"),
    "pandas.csv": saved([("", "tokens", "ner_tags"), *[(1, WORDS, TAGS)] * 2]),
    "gaps.csv": saved([("word", "tag"), *[*zip(WORDS, TAGS, strict=True), ("", "")] * 2]),
    "numbered.csv": saved(
        [("Sentence #", "Word", "POS", "Tag")]
        + [("" if at else f"Sentence: {n}", WORDS[at], "NN", TAGS[at]) for n in (1, 2) for at in range(8)]
    ),
    "wrapped.json": json.dumps({"classes": ["PER"], "annotations": [RECORDS["spaCy pair"]] * 2 + [None]}),
}


@pytest.mark.parametrize("name", TABLES)
def test_tags_in_tables(file, name):
    dataset = read("tag", file(name, TABLES[name]))
    assert (dataset.examples, dataset.problems) == (EXPECTED, [])


def test_faulty_spans_are_listed_with_their_lines(file):
    faulty = {
        "overlaps LOC 0-9 'New Delhi'": [[0, 9, "LOC"], [4, 9, "ORG"]],
        "cuts the word 'Delhi'": [[0, 7, "LOC"]],
        "cuts the word 'फूल'": [[10, 11, "X"]],
        "outside the text": [[10, 99, "X"]],
        "holds no word": [[3, 4, "X"]],
        "should cover 'Agra'": [{"start": 4, "end": 9, "label": "X", "text": "Agra"}],
        "is not a span": [[0, "3"]],
    }
    records = [{"text": "New Delhi फूल", "spans": spans} for spans in [*faulty.values(), *[[]] * 7]]
    dataset = read("tag", file("a.json", "[\n" + ",\n".join(map(json.dumps, records)) + "\n]"))
    assert [problem.line for problem in dataset.problems] == list(range(2, 9))
    assert all(cause in problem.message for cause, problem in zip(faulty, dataset.problems, strict=True))
    assert len(dataset.examples) == 7


def test_what_nobody_accepted_is_counted_and_left_out():
    rejected, untouched = {**RECORDS["Prodigy"], "answer": "reject"}, {"data": {"text": TEXT}, "annotations": []}
    dataset = read("tag", [rejected, untouched, {"text": "Hi", "_task_hash": 2, "answer": "accept"}])
    assert dataset.examples == [Tagged(("Hi",), ("O",))]
    assert "left out 2" in dataset.notes[0]


@given(st.text("ab क्ि\u200d☺中.\n", max_size=20), st.lists(st.tuples(*[st.integers(-1, 21)] * 2), max_size=3))
def test_spans_are_kept_exactly_or_reported(text, offsets):

    found, words = tag_spans(text, [[*pair, "X"] for pair in offsets]), word_spans(text)
    if not isinstance(found, str):
        entities = {text[words[first][0] : words[end - 1][1]] for _, first, end in entity_spans(found.tags)}
        assert entities == {text[start:end].strip() for start, end in offsets}


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(["Asha", "फूल", "🙂", "中", ","]), min_size=1), st.sampled_from("OXY")),
        min_size=1,
    )
)
def test_spans_on_whole_words_come_back_as_the_same_entities(runs):
    text, spans = "", []
    for words, label in runs:
        spans += [[len(text), len(text) + len(" ".join(words)), label]] * (label != "O")
        text += " ".join(words) + " \n"
    found = tag_spans(text, spans)
    entities = [(list(found.words[first:end]), label) for label, first, end in entity_spans(found.tags)]
    assert entities == [run for run in runs if run[1] != "O"]


SHORT_EXPORT = {"id": 1, "annotator": 1, "annotation_id": 7, "created_at": "2024", "lead_time": 2.5}


@pytest.mark.parametrize("key", ["text", "ner"])
def test_label_studio_leaves_out_the_key_where_nothing_was_marked(key):
    records = [{key: TEXT, "label": STUDIO, **SHORT_EXPORT}, {key: "Hi", **SHORT_EXPORT}]
    assert read("tag", records).examples == [Tagged(tuple(WORDS), tuple(TAGS)), Tagged(("Hi",), ("O",))]


def test_a_task_that_nobody_annotated_is_not_a_text_without_entities(file):
    dataset = read("tag", file("a.csv", "Annotation ID,Label,Lead Time,Text\n1,,2.5,Hi\n  \n,,,Asha left\n"))
    assert dataset.examples == [Tagged(("Hi",), ("O",))] and "left out 1" in dataset.notes[0]
    assert not dataset.problems


@pytest.mark.parametrize(("data", "text"), [({"text": "Hi", "tags": "news"}, None), ({"ner": "Hi", "a": "b"}, "ner")])
def test_imported_columns_never_pass_for_tags(data, text):
    dataset = read("tag", [{"data": data, "annotations": [{"result": []}]}], Columns(text=text))
    assert dataset.examples == [Tagged(("Hi",), ("O",))]


def test_a_span_that_was_rejected_is_no_entity():
    spans = [{**NAMED[0], "answer": "accept"}, {**NAMED[1], "answer": "reject"}]
    [example] = read("tag", [{"text": TEXT, "spans": spans, "answer": "accept"}]).examples
    assert set(example.tags) == {"O", "B-PER"}


def test_an_unknown_tag_is_no_label():
    dataset = read("tag", [(["Asha"], ["U-PER"]), (["in", "Goa"], ["-", "U-LOC"])])
    assert len(dataset.examples) == 1 and "not known" in dataset.problems[0].message
