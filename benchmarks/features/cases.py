"""What is timed: each feature on a small and a large input, and how each way in asks for it."""

import html
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import heedful
from benchmarks.inference.workloads import read_examples
from benchmarks.serving.client import SAMPLING
from heedful.data.examples import Columns
from heedful.data.report import check
from heedful.networks.architectures import ARCHITECTURES

_SAMPLED = SAMPLING | {"max_tokens": 64, "min_tokens": 64}


class Case(NamedTuple):
    feature: str
    size: str
    python: Callable[[], object] | None = None
    command: list[object] | None = None
    request: tuple[str, Callable[[], object]] | None = None  # the path, and what makes the body


class Material:
    """The models, and English from the web that none was trained on."""

    def __init__(self, data: Path, names: dict[str, str], scratch: Path) -> None:
        self.data, self.names, self.scratch = data, names, scratch
        self._models: dict[str, heedful.Model] = {}

    def model(self, task: str) -> heedful.Model:
        if task not in self._models:
            self._models[task] = heedful.load(self.names[task])
            getattr(self._models[task], task)(self.sentences[-16:], **({"max_tokens": 4} if task == "generate" else {}))
        return self._models[task]

    @cached_property
    def sentences(self) -> list[str]:
        texts = dict.fromkeys(text for text, _ in read_examples("tag", self.data, "train"))
        return [text for text in texts if len(text.split()) >= 6][::4]

    def prose(self, sentences: int) -> str:
        return "\n\n".join(" ".join(self.sentences[at : at + 5]) for at in range(0, sentences, 5))

    def page(self, sentences: int) -> str:
        """With a link in every third sentence."""
        marked = [html.escape(sentence).split() for sentence in self.sentences[:sentences]]
        for words in marked[::3]:
            words[2:4] = [f'<a href="/more">{words[2]} {words[3]}</a>']
        paragraphs = (" ".join(map(" ".join, marked[at : at + 5])) for at in range(0, sentences, 5))
        return "<html><body>" + "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs) + "</body></html>"

    def file(self, name: str, text: str) -> Path:
        (path := self.scratch / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path


def starting(material: Material) -> Iterator[Case]:
    yield Case("`--help`", "", command=["--help"])
    script = [sys.executable, "-c", "import heedful; heedful.load"]
    yield Case("Start Python and import the API", "", partial(subprocess.run, script, check=True))
    for task, name in material.names.items():
        material.model(task)
        yield Case("Load", f"the model to {task}", partial(heedful.load, name))


def checking(material: Material) -> Iterator[Case]:
    for task, pattern in [
        ("translate", "en-hi/valid.tsv"),
        ("translate", "en-hi/train-*"),
        ("classify", "banking77/train.csv"),
        ("tag", "ner/ewt-nested/train.conll"),
    ]:
        files, label = sorted(material.data.glob(pattern)), 2 if task == "tag" else None
        python = partial(check, task, files, Columns(label=label))
        yield Case("Read and `check`", f"`{pattern}`", python, ["check", task, *files, *_flags({"label": label})])


def evaluating(material: Material) -> Iterator[Case]:
    for task, name in [
        ("classify", "sst2/valid.tsv"),
        ("tag", "ner/wnut17/valid.conll"),
        ("translate", "en-hi/valid.tsv"),
    ]:
        python, command = material.model(task).evaluate, ["eval", material.names[task], material.data / name]
        yield Case(f"`eval`: {task}", f"`{name}`", partial(python, material.data / name), command)
    file = material.file("prose.txt", text := material.prose(100))
    command = ["eval", material.names["generate"], file]
    yield Case("`eval`: generate", _kilobytes(text), partial(material.model("generate").evaluate, file), command)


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
        yield case._replace(request=None)  # LibreTranslate's API has no beam


def documents(material: Material) -> Iterator[Case]:
    yield _predicting(material, "Translate a document", "translate", material.prose(600))
    for size in (20, 600):
        yield _predicting(material, "Translate HTML", "translate", material.page(size), format="html")


def tracing(material: Material) -> Iterator[Case]:
    for task, words in [("translate", 15), ("generate", 15), ("generate", 200)]:
        text, model = " ".join(material.prose(40).split()[:words]), material.model(task)
        page, options = material.scratch / "trace.html", {"max_tokens": 8} if task == "generate" else {}
        yield Case(
            f"Trace: {task}",
            f"{words} words",
            partial(model.trace, text, **options),
            request=("/explore/summary", partial(_question, count(), {"model": task, "text": text} | options)),
        )
        if words == 15:
            python = partial(model.trace(text, **options).save, page)
            yield Case("Save its page", f"{words} words", python, ["explore", material.names[task], text, "-o", page])


def architectures(material: Material) -> Iterator[Case]:
    """Barely trained, so all are made to write the same number of tokens."""
    pairs = read_examples("translate", material.data, "valid", "hi")
    for name in ARCHITECTURES["translate"]:
        model = heedful.train("translate", pairs, valid=pairs[:2], arch=name, steps=1, quiet=True)
        decoding = replace(model.checkpoint.decoding, min_tokens=16, max_tokens=16)
        model.checkpoint = replace(model.checkpoint, decoding=decoding)
        for size in (1, 100):
            texts = [text for text in material.sentences if len(text) < 100][:size]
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
    python = partial(getattr(material.model(task), task), given, **options)
    command = [task, material.names[task], "-i", source, *_flags(options)]
    return Case(feature, size, python, command, (path, lambda: body | options))


def _question(seeds: Iterator[int], subject: dict[str, Any]) -> dict[str, Any]:
    """A new seed each time, since the server keeps the latest trace."""
    return {"subject": subject | {"seed": next(seeds)}}


def _flags(options: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]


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
