"""`heedful demo`: train four models on the synthetic corpus, and run each on one sentence that none has seen."""

import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heedful.api.model import Model
from heedful.api.train import train
from heedful.checkpoints.atomic import check_destination
from heedful.checkpoints.files import read_json
from heedful.checkpoints.folder import TRAINING, save
from heedful.data.examples import Document, Labelled, Pair, Tagged
from heedful.demo.attention import attention_table
from heedful.demo.grammar import RUNNING_EXAMPLE, Sentence, draw_corpus
from heedful.errors import HeedfulError

CORPUS_SIZES = (12_000, 200, 500)  # training, validation, held out
PAGE = "explorer.html"
_CORPUS_NAME = "the demo's synthetic sentences"  # in a model's training record, it marks a folder as the demo's
_SETTINGS = {
    "vocabulary": 1024,
    "width": 64,
    "heads": 4,
    "hidden": 192,
    "context": 64,
    "dropout": 0.0,
    "validations": 2,
}


def _continued(model: Model) -> list[str]:
    opening = " ".join(RUNNING_EXAMPLE.split()[:3])
    lines = [f"{text}[{model.generate(text, temperature=0).text}]  (greedy)" for text in (opening, RUNNING_EXAMPLE)]
    samples = dict.fromkeys(model.generate(RUNNING_EXAMPLE, temperature=1, seed=seed).text for seed in range(4))
    return lines + [f"{RUNNING_EXAMPLE}[{text}]  (sampled)" for text in samples]


def _tagged(model: Model) -> list[str]:
    return ["  ".join(f"{word.text}/{word.label}" for word in model.tag(RUNNING_EXAMPLE).words)]


def _classified(model: Model) -> list[str]:
    result = model.classify(RUNNING_EXAMPLE)
    return [f"{result.label}  (probability {result.score:.3f})"]


def _translated(model: Model) -> list[str]:
    translation = model.translate(RUNNING_EXAMPLE).text
    table = attention_table(model.trace(RUNNING_EXAMPLE, output=translation))
    return [translation, "", "Where the decoder looks as it writes each word (mean of the heads):", *table.splitlines()]


@dataclass(frozen=True)
class Lesson:
    """One task of the demo. Budgets are in steps, so that a slow machine gets models as good as a fast one's."""

    task: str
    example: Callable[[Sentence], Any]
    steps: int
    settings: dict[str, Any]
    show: Callable[[Model], list[str]]
    scores: str  # a template for the result of `evaluate`


LESSONS = (
    Lesson(
        "generate",
        lambda sentence: Document(sentence.english),
        900,
        {"decoder_layers": 2, "batch_tokens": 1024},
        _continued,
        "{bits_per_byte:.2f} bits per byte",
    ),
    Lesson(
        "tag",
        lambda sentence: Tagged(sentence.words, sentence.labels),
        200,
        {"encoder_layers": 1, "batch_tokens": 512},
        _tagged,
        "entity F1 {f1:.3f}",
    ),
    Lesson(
        "classify",
        lambda sentence: Labelled(sentence.english, sentence.topic),
        200,
        {"encoder_layers": 1, "batch_tokens": 512, "label_smoothing": 0.0},
        _classified,
        "accuracy {accuracy:.3f}, against {majority_baseline:.3f} for always giving the commonest topic",
    ),
    Lesson(
        "translate",
        lambda sentence: Pair(sentence.english, sentence.hindi),
        800,
        {"encoder_layers": 2, "decoder_layers": 1, "batch_tokens": 1024, "validations": 4},
        _translated,
        "chrF++ {chrf++:.1f}, BLEU {bleu:.1f}",
    ),
)


def run_demo(output: Path | None, precision: str = "auto", device: str = "auto", threads: int | None = None) -> None:
    """Print the results. With an `output`, keep the models there, each in a folder named after its task."""
    if output is not None:
        for lesson in LESSONS:
            _check_replaceable(output / lesson.task)
        if (output / PAGE).exists() and not (output / LESSONS[-1].task).exists():
            raise HeedfulError(f"{output / PAGE} is a file that the demo did not write; choose another folder")
    training, validation, held_out = draw_corpus(*CORPUS_SIZES)
    report = [
        f"Four models learnt from {len(training):,} synthetic sentences, written by a small grammar. They know only",
        "its words, so their scores say nothing about real text. None of them has seen this sentence:",
        f"\n    {RUNNING_EXAMPLE}",
    ]
    for number, lesson in enumerate(LESSONS, 1):
        print(f"\nModel {number} of {len(LESSONS)}: {lesson.task}", file=sys.stderr)
        model = train(
            lesson.task,
            [*map(lesson.example, training)],
            valid=[*map(lesson.example, validation)],
            steps=lesson.steps,
            preset="textbook",
            config=_SETTINGS | lesson.settings,
            languages=("en", "hi") if lesson.task == "translate" else None,
            precision=precision,
            device=device,
            threads=threads,
        )
        if output is not None:
            marked = replace(model.original(), training=model.training | {"corpus": _CORPUS_NAME})
            save(marked, output / lesson.task, overwrite=True)
        scores = lesson.scores.format_map(model.evaluate([*map(lesson.example, held_out)]))
        report += [f"\n{lesson.task}  (on {len(held_out)} held-out sentences: {scores})"]
        report += [f"    {line}".rstrip() for line in lesson.show(model)]

    print(file=sys.stderr)
    print("\n".join(report))
    if output is not None:
        translator = shlex.quote(str(output / "translate"))
        print(
            f'\nThe models are in {output}. Try:\n    heedful translate {translator} "Priya will sing a song in Pune."'
        )
    page = (output or Path(tempfile.mkdtemp(prefix="heedful-demo-"))) / PAGE
    model.name = "The demo's translator"
    model.trace(RUNNING_EXAMPLE).save(page)
    print(f"\nTo see inside the translator, open this page in a browser:\n    {page.resolve().as_uri()}")


def _check_replaceable(folder: Path) -> None:
    """The demo replaces its own models and nothing else."""
    check_destination(folder, overwrite=True)
    record = folder / TRAINING
    if record.is_file() and read_json(record).get("corpus") == _CORPUS_NAME:
        return
    try:
        check_destination(folder)
    except HeedfulError:
        raise HeedfulError(f"{folder} holds files that the demo did not write; choose another folder") from None
