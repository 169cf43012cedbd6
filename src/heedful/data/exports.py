"""What annotation tools export, as plain records with a text and a label."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from heedful.data import names
from heedful.data.examples import Dataset, Problem
from heedful.data.records import Records, list_in
from heedful.data.spool import Spool
from heedful.data.table import Record

_POSITIONS = {"generate": ("text",), "translate": ("source", "target")}
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def plain_records(dataset: Dataset[Any], task: str, records: Records) -> Iterator[Record]:
    """What is no record becomes a problem. What nobody labelled is only counted, since that is no fault."""
    unlabelled = first = disputed = 0
    for line, value in _with_rejections(records.values) if task == "classify" else records.values:
        if isinstance(value, list | tuple | str):
            value = _positional(task, [value] if isinstance(value, str) else value)
        if not isinstance(value, Mapping):
            if value is not None:
                reason = value.message if isinstance(value, Problem) else "not a JSON object"
                dataset.leave_out(records.name, line, reason)
            continue
        record: Mapping[str, Any] | None = value
        if isinstance(value.get("data"), dict) and ("annotations" in value or "completions" in value):
            annotations = _dicts(value.get("annotations") or value.get("completions"))
            annotations = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
            disputed += len(annotations) > 1
            record = _label_studio(task, value["data"], annotations) if annotations else None
        elif "annotation_id" in value and "lead_time" in value:  # Label Studio's JSON-MIN and CSV
            record = _label_studio_short(task, value) if value["annotation_id"] else None
        elif value.get("answer") in ("accept", "reject", "ignore") and value.keys() & {"_task_hash", "spans", "accept"}:
            record = _prodigy(task, value) if value["answer"] == "accept" else None
        elif isinstance(value.get("data"), str) and "text" not in value:  # some versions of doccano
            record = {"text" if key == "data" else key: item for key, item in value.items()}
        if record is None:
            unlabelled, first = unlabelled + 1, min(first or line, line)
        else:
            yield line, _without_choices(record) if task == "classify" else record
    if unlabelled:
        dataset.notes.append(
            f"{records.name}: left out {unlabelled:,} as skipped, rejected or not annotated (first: line {first})"
        )
    if disputed:
        dataset.notes.append(
            f"{records.name}: {disputed:,} have several annotations; took the ground truth, or else the last"
        )


def _positional(task: str, values: list[Any] | tuple[Any, ...]) -> object:
    """`[text, label]`, and spaCy's `[text, {"entities": [...]}]`."""
    if len(values) == 2 and isinstance(values[1], dict):
        return {"text": values[0], **values[1]}
    keys = _POSITIONS.get(task, ("text", "label"))
    return dict(zip(keys, values, strict=True)) if len(values) == len(keys) else values


def _label_studio(task: str, data: dict[str, Any], annotations: list[dict[str, Any]]) -> dict[str, Any]:
    chosen = next((annotation for annotation in annotations if annotation.get("ground_truth")), annotations[-1])
    # A label that was imported with the text is not what the annotator chose.
    record = {key: value for key, value in data.items() if key not in ("label", "labels")}
    results = [result for result in _dicts(chosen.get("result")) if isinstance(result.get("value"), dict)]
    if task == "tag":
        return _spanned(record, [result["value"] for result in results if "labels" in result["value"]])
    if task == "classify":  # a typed remark is no label
        results = [result for result in results if "choices" in result["value"]]
    answers = {
        str(result.get("from_name")): result["value"].get("choices") or result["value"].get("text")
        for result in results
        if "start" not in result["value"]
    }
    if task == "classify":
        record = {key: value for key, value in record.items() if names.rank(key, "label") is None}
    if task == "classify" and len(answers) < 2:
        return {**record, "label": next(iter(answers.values()), [])}
    return record | answers


def _label_studio_short(task: str, record: Mapping[str, Any]) -> Mapping[str, Any]:
    """A text in which the annotator found nothing has no key for its spans."""
    if task != "tag":
        return record
    data = {key: value for key, value in record.items() if key not in _BOOKKEEPING}
    lists = {key: _dicts(list_in(value) if isinstance(value, str) else value) for key, value in data.items()}
    spans = {key: found for key, found in lists.items() if found and "labels" in found[0]}
    rest = {key: value for key, value in data.items() if key not in spans}
    return _spanned(rest, list(chain(*spans.values()))) | spans


def _spanned(data: Mapping[str, Any], spans: list[Any]) -> dict[str, Any]:
    """The text may have any name, even `ner`. No imported column may pass for the tags."""
    found = {"entities": spans, "label": spans}
    texts = {key: value for key, value in data.items() if isinstance(value, str) and value and key not in found}
    return found | texts | ({"text": texts.popitem()[1]} if len(texts) == 1 else {})


def _with_rejections(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Where Prodigy offered the same label for every text, a rejection is an example of its absence."""
    offered: set[str] = set()
    rejected: Spool[tuple[int, Any]] = Spool()
    for line, value in values:
        if isinstance(value, dict) and "_task_hash" in value and "label" in value and "accept" not in value:
            offered.add(str(value["label"]))
            if value.get("answer") == "reject":
                rejected.append((line, value))
                continue
        yield line, value
    absent = {"label": f"not {min(offered)}", "answer": "accept"} if len(offered) == 1 else {}
    yield from ((line, value | absent) for line, value in rejected)


def _prodigy(task: str, record: Mapping[str, Any]) -> Mapping[str, Any]:
    if task == "tag":
        spans = [span for span in _dicts(record.get("spans")) if span.get("answer", "accept") == "accept"]
        return {"text": record.get("text"), "spans": spans}
    return {**record, "label": record["accept"]} if "accept" in record else record


def _without_choices(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Label Studio's short export has a label alone, but several as `{"choices": [...]}`."""
    wrapped = {key: value["choices"] for key, value in record.items() if isinstance(value, dict) and "choices" in value}
    return {**record, **wrapped} if wrapped else record


def _dicts(values: Any) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []
