"""What `heedful check` prints for people."""

from dataclasses import astuple

from heedful.cli.display import aligned, counted, section, shortened
from heedful.data.examples import Example, Labelled, Pair, Tagged
from heedful.data.report import Report

_LABELS_SHOWN, _PROBLEMS_SHOWN, _EXAMPLE_WIDTH = 30, 50, 200


def show_report(report: Report) -> None:
    unit = {"generate": "document", "tag": "sentence", "translate": "pair"}.get(report.task, "example")
    direction = f", {' to '.join(report.languages)}" if report.languages else ""
    print(f"{counted(report.examples, unit)}{direction}; {counted(report.duplicates, 'duplicate')}")
    if report.conflicts:
        print(f"{counted(report.conflicts, 'text')} with more than one labelling")
    if held := report.validation:
        print(f"Validation: {counted(held.examples, unit)}, {held.overlap:,} also in the training data")
        if held.unseen_labels:
            print(f"Labels that only the validation data has: {', '.join(held.unseen_labels)}")
    for note in report.notes:
        print(f"Note: {note}")
    section("First examples", map(_example, report.first))
    lengths = [(side, *astuple(words)) for side, words in report.lengths.items()]
    section("Length in words", aligned([("", "total", "shortest", "median", "95%", "longest"), *lengths]))
    if report.labels:
        total = report.examples if report.multi_label else sum(report.labels.values())
        rows = [(label, count, f"{count / total:.1%}") for label, count in report.labels.items()]
        section(counted(len(rows), "label"), shortened(aligned(rows), _LABELS_SHOWN))
    problems = [str(problem) for problem in report.problems]
    section(counted(len(problems), "problem") if problems else "No problems", shortened(problems, _PROBLEMS_SHOWN))


def _example(example: Example) -> str:
    if isinstance(example, Tagged):
        pairs = zip(example.words, example.tags, strict=True)
        return _quoted(" ".join(word if tag == "O" else f"{word}/{tag}" for word, tag in pairs), _EXAMPLE_WIDTH)
    if isinstance(example, Labelled):
        return f"{_quoted(example.text)} -> {', '.join(map(_quoted, example.labels)) or 'no label'}"
    if isinstance(example, Pair):
        return f"{_quoted(example.source)} -> {_quoted(example.target)}"
    return _quoted(example.text, _EXAMPLE_WIDTH)


def _quoted(text: str, width: int = _EXAMPLE_WIDTH // 2) -> str:
    return repr(text if len(text) <= width else f"{text[:width]}...")
