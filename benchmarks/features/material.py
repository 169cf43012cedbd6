"""The models, a server that has them all, and English from the web that none was trained on."""

import html
import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property, partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import heedful
from benchmarks.inference.workloads import read_examples
from benchmarks.serving.client import HOST, serving


class Material:
    def __init__(self, data: Path, names: dict[str, str], scratch: Path, stack: ExitStack) -> None:
        self.data, self.names, self.scratch, self._stack = data, names, scratch, stack
        self._models: dict[str, heedful.Model] = {}

    def model(self, task: str) -> heedful.Model:
        """Loaded, and with its kernels compiled."""
        if task not in self._models:
            model = self._models[task] = heedful.load(self.names[task])
            getattr(model, task)(self.sentences[-32:], **({"max_tokens": 4} if task == "generate" else {}))
        return self._models[task]

    @cached_property
    def port(self) -> int:
        return self._stack.enter_context(serving(self.names)).port

    def request(self, path: str, body: Callable[[], object]) -> Callable[[], None]:
        return partial(_post, self.port, path, body)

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


def command(*arguments: object, **options: Any) -> Callable[[], None]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]
    return partial(run_python, "-m", "heedful", *map(str, arguments), *flags)


def run_python(*arguments: str) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"python {' '.join(arguments[:3])} failed: {done.stderr}")


def _post(port: int, path: str, body: Callable[[], object]) -> None:
    with closing(HTTPConnection(HOST, port)) as connection:
        connection.request("POST", path, json.dumps(body()).encode(), {"Content-Type": "application/json"})
        answer = connection.getresponse()
        if (text := answer.read()) and answer.status != 200:
            raise SystemExit(f"{path} answered {answer.status}: {text.decode()}")
