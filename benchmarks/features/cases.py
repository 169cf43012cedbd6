"""What is timed: each feature on a small and a large input, and how each way in asks for it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import heedful
from benchmarks.features.material import Material, command, run_python
from benchmarks.inference.workloads import read_examples
from benchmarks.serving.client import SAMPLING
from heedful.data.annotated import write_table
from heedful.data.examples import Columns
from heedful.data.report import check
from heedful.networks.architectures import ARCHITECTURES

Way = Callable[[], object] | None

_SAMPLED = SAMPLING | {"max_tokens": 64, "min_tokens": 64}
_CHECKED = [
    ("translate", "en-hi/valid.tsv"),
    ("translate", "en-hi/train-*"),
    ("classify", "banking77/train.csv"),
    ("tag", "ner/ewt-nested/train.conll"),
]
_SCORED = {"classify": "sst2/valid.tsv", "tag": "ner/wnut17/valid.conll", "translate": "en-hi/valid.tsv"}


class Case(NamedTuple):
    feature: str
    size: str
    python: Way = None
    command: Way = None
    http: Way = None
    once: bool = False  # a second run would find the work done


def starting(material: Material) -> Iterator[Case]:
    yield Case("`--help`", "", command=command("--help"))
    yield Case("Start and import the API", "", partial(run_python, "-c", "from heedful import load"))
    for task, name in material.names.items():
        material.model(task)
        yield Case("Load", f"the model to {task}", partial(heedful.load, name))
    yield Case("Start a server", "all four models", http=lambda: material.port, once=True)


def checking(material: Material) -> Iterator[Case]:
    sets = [(task, f"`{pattern}`", sorted(material.data.glob(pattern))) for task, pattern in _CHECKED]
    rows = read_examples("classify", material.data, "train")
    for suffix in (".xlsx", ".jsonl"):
        write_table(path := material.scratch / f"reviews{suffix}", ("text", "label"), rows)
        sets.append(("classify", f"{len(rows):,} rows of `{suffix}`", [path]))
    for task, size, files in sets:
        label = 2 if task == "tag" else None
        python = partial(check, task, files, Columns(label=label))
        yield Case("Read and `check`", size, python, command("check", task, *files, label=label))


def evaluating(material: Material) -> Iterator[Case]:
    sets = [(task, f"`{name}`", material.data / name) for task, name in _SCORED.items()]
    sets.append(("generate", _kilobytes(text := material.prose(100)), material.file("prose.txt", text)))
    for task, size, file in sets:
        python = partial(material.model(task).evaluate, file)
        yield Case(f"`eval`: {task}", size, python, command("eval", material.names[task], file))


def generating(material: Material) -> Iterator[Case]:
    for size in (1, 32):
        prompts = [" ".join(sentence.split()[:6]) for sentence in material.sentences[:size]]
        yield _predicting(material, "Generate 64 tokens", "generate", prompts, **_SAMPLED)


def labelling(material: Material) -> Iterator[Case]:
    for task in ("classify", "tag"):
        for size in (1, 300):
            yield _predicting(material, task.capitalize(), task, material.sentences[:size])
        yield _predicting(material, f"{task.capitalize()} a document", task, material.prose(300))


def translating(material: Material) -> Iterator[Case]:
    for size in (1, 600):
        yield _predicting(material, "Translate, beam 4", "translate", material.sentences[:size])
    for beam in (1, 12):
        case = _predicting(material, f"Translate, beam {beam}", "translate", material.sentences[:600], beam=beam)
        yield case._replace(http=None)  # LibreTranslate's API has no beam


def documents(material: Material) -> Iterator[Case]:
    yield _predicting(material, "Translate a document", "translate", material.prose(600))
    for size in (20, 600):
        yield _predicting(material, "Translate HTML", "translate", material.page(size), format="html")


def tracing(material: Material) -> Iterator[Case]:
    words, page = material.prose(40).split(), material.scratch / "trace.html"
    for task in ("translate", "generate"):
        text = " ".join(words[:15])
        yield _trace(material, f"First trace: {task}", task, text)._replace(once=True)
        yield _trace(material, f"Trace: {task}", task, text)
        yield Case(
            f"Save a page: {task}", "15 words", command=command("explore", material.names[task], text, "-o", page)
        )
    yield _trace(material, "Trace: generate", "generate", " ".join(words[:300]))


def architectures(material: Material) -> Iterator[Case]:
    """Untrained, so all are made to write the same number of tokens."""
    pairs = read_examples("translate", material.data, "valid", "hi")
    short = [text for text in material.sentences if len(text) < 100]
    for name in ARCHITECTURES["translate"]:
        model = heedful.train("translate", pairs, valid=pairs[:2], arch=name, steps=1, quiet=True)
        decoding = replace(model.checkpoint.decoding, min_tokens=16, max_tokens=16)
        model.checkpoint = replace(model.checkpoint, decoding=decoding)
        model.translate(short[-8:], raw=True)
        for texts in (short[:1], short[:100]):
            yield Case(f"`--arch {name}`, 16 tokens", _counted(texts), partial(model.translate, texts, raw=True))


def _predicting(material: Material, feature: str, task: str, given: list[str] | str, **options: Any) -> Case:
    """A list is a file of lines, and one text a document."""
    if isinstance(given, list):
        size, source = _counted(given), material.file("lines.txt", "\n".join(given))
    elif options.get("format") == "html":
        size, source = _kilobytes(given), material.file("page.html", given)
    else:
        size, source = _kilobytes(given), material.file("folder/document.txt", given).parent
    path, body = {
        "generate": ("/v1/completions", {"prompt": given}),
        "translate": ("/translate", {"q": given, "source": "auto", "target": "hi"}),
    }.get(task, (f"/models/{task}", {"inputs": given}))
    return Case(
        feature,
        size,
        partial(getattr(material.model(task), task), given, **options),
        command(task, material.names[task], input=source, **options),
        material.request(path, lambda: body | options),
    )


_seeds = count()  # a new one for each request, since the server keeps the latest trace


def _trace(material: Material, feature: str, task: str, text: str) -> Case:
    options = {"max_tokens": 8} if task == "generate" else {}
    subject = {"model": task, "text": text} | options
    http = material.request("/explore/summary", lambda: {"subject": subject | {"seed": next(_seeds)}})
    return Case(feature, f"{len(text.split())} words", partial(material.model(task).trace, text, **options), http=http)


def _counted(texts: list[str]) -> str:
    return f"{len(texts)} text{'s' * (len(texts) > 1)}, {sum(len(text.split()) for text in texts):,} words"


def _kilobytes(text: str) -> str:
    return f"{len(text.encode()) / 1000:.0f} KB"


GROUPS = {
    "start": starting,
    "check": checking,
    "eval": evaluating,
    "generate": generating,
    "label": labelling,
    "translate": translating,
    "documents": documents,
    "trace": tracing,
    "architectures": architectures,
}
