"""Every example in the README and the docs, on tiny files and checkpoints that bear the names used there."""

import json
import re
import shlex
import shutil
import subprocess
import threading
from pathlib import Path

import openpyxl
import pytest
from corpora import TINY, examples
from published import edit_json, publish

import heedful
from heedful.cli.main import main
from heedful.server.running import Server
from heedful.training.budget import Budget

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
TESTED_ELSEWHERE = re.compile(r"make |pip |torchrun |python -m benchmarks|.*import ray|@kernel", re.S)
CHECKPOINTS = {
    "openai-community/gpt2": ("gpt2", {"n_layer": 10, "n_head": 8}),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("llama", {}),
    "dslim/bert-base-NER": ("bert-tag", {}),
    "distilbert/distilbert-base-uncased": ("distilbert-masked", {}),
    "sentence-transformers/all-MiniLM-L6-v2": ("roberta-bare", {}),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ("roberta-bare", {}),
    "google-t5/t5-small": ("t5", {}),
    "facebook/bart-large-cnn": ("bart", {}),
}


def user_files():
    pairs, labelled = examples("translate", 60), examples("classify", 60)
    sides = {"en": "".join(f"{source}\n" for source, _ in pairs), "de": "".join(f"{target}\n" for _, target in pairs)}
    table = "text,label\n" + "".join(f"{text},{label}\n" for text, label in labelled)
    films = [{"text": text, "labels": sorted({"cat", "dog"} & set(text.split()))} for text, _ in labelled]
    conll = ["".join(f"{w} {t}\n" for w, t in zip(*sentence, strict=True)) for sentence in examples("tag", 60)]
    return {
        **dict.fromkeys(["pairs.tsv", "test.tsv"], "".join(f"{source}\t{target}\n" for source, target in pairs)),
        **{f"{part}.{language}": text for part in ("train", "valid", "test") for language, text in sides.items()},
        **dict.fromkeys(["tickets.csv", "held-out.csv", "topics.csv", "train.csv", "test.csv"], table),
        **dict.fromkeys(["page.html", "site/index.html"], "<p>A <b>red</b> cat.</p>"),
        **dict.fromkeys(["articles.txt", "letters/first.txt"], "Raghav lives in Delhi.\n"),
        "shakespeare.txt": examples("generate")[0],
        "new.csv": "Id,Message\n1,big red cat\n",
        "products.csv": "sku,description\n7,<b>blue</b> dog\n",
        "terms.csv": "en,hi\ncat,बिल्ली\n",
        "films.jsonl": "".join(json.dumps(film) + "\n" for film in films),
        "names.conll": "\n".join(conll),
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for name, text in user_files().items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    subprocess.run(["gzip", "train.en", "train.de"], cwd=folder, check=True)
    book = openpyxl.Workbook()
    for row in [("text", "label"), *examples("classify", 60)]:
        book.active.append(row)
    book.save(folder / "tickets.xlsx")
    for name, (family, changes) in CHECKPOINTS.items():
        publish(family, folder / name, changes)
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    edit_json(folder / "HuggingFaceTB/SmolLM2-135M-Instruct/tokenizer_config.json", chat_template=template)
    small = {"steps": 150, "config": TINY | {"decoder_layers": 2, "heads": 4}, "quiet": True}
    heedful.train("translate", folder / "pairs.tsv", output=folder / "en-hi", languages="en,hi", **small)
    heedful.train("classify", folder / "tickets.csv", output=folder / "tickets", **small)
    return folder


@pytest.fixture
def servers(monkeypatch):
    """A command that serves returns at once, and leaves its server on a free port until the page is done."""
    started, run, make = [], Server.run, Server.__init__

    def on_any_port(self, models, settings, *rest, **options):
        make(self, models, type(settings)(**vars(settings) | {"port": 0}), *rest, **options)

    def in_background(self):
        started.append((self, threading.Thread(target=run, args=[self])))
        started[-1][1].start()

    monkeypatch.setattr(Server, "__init__", on_any_port)
    monkeypatch.setattr(Server, "run", in_background)
    yield started
    for server, thread in started:
        server.stop()
        thread.join()


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[0] != "heedful":
        subprocess.run(line, shell=True, check=True)
    elif not {"TASK", "DIR", "MODEL"} & set(words):  # a synopsis
        if words[1] in ("train", "compare"):
            shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        with pytest.raises(SystemExit, match=r"^0$"):
            main(words[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, home, servers, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    monkeypatch.setattr(Budget, "of", lambda *given: Budget(steps=2))
    names = {"model": heedful.load("en-hi"), "heedful": heedful}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            for line in re.sub(r"\\?\n +", " ", block).splitlines():
                if line and not line.startswith("#") and not TESTED_ELSEWHERE.match(line):
                    run_command(line)
        elif not TESTED_ELSEWHERE.match(block):
            for folder in re.findall(r'output="([\w-]+)"', block):
                shutil.rmtree(folder, ignore_errors=True)
            if servers:  # a folder is served under the last part of its path
                block = block.replace("http://127.0.0.1:8000", servers[-1][0].url).replace("/models/dslim", "/models")
            exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
