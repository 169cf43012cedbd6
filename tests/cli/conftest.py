import io
import itertools
import sys
from types import SimpleNamespace

import pytest

from heedful.cli.main import main

NAMES, CITIES = ["Asha", "Ravi", "Meera", "Kabir", "Zoya"], ["Delhi", "Pune", "Agra", "Goa"]
TRIPS = list(itertools.product(NAMES, ["goes", "walks"], CITIES))
FILES = {
    "generate": ("text.txt", "".join(f"{name} {verb} to {city}.\n" for name, verb, city in TRIPS) * 5),
    "tag": ("tags.conll", "".join(f"{name} B-PER\n{verb} O\nto O\n{city} B-LOC\n\n" for name, verb, city in TRIPS)),
    "classify": ("topics.csv", "text,label\n" + "".join(f"{n} {verb} to {city},{verb}\n" for n, verb, city in TRIPS)),
    "translate": ("pairs.tsv", "".join(f"{n} {verb} to {city}.\t{n} {city} जाता है।\n" for n, verb, city in TRIPS)),
}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, text in FILES.values():
        (folder / name).write_text(text, encoding="utf-8")
    return {task: folder / name for task, (name, _) in FILES.items()}


@pytest.fixture(scope="session")
def model(data, tmp_path_factory):
    """The folder of a barely trained model for a task."""
    folder = tmp_path_factory.mktemp("models")

    def trained(task):
        if not (folder / task).exists():
            with pytest.raises(SystemExit, match=r"^0$"):
                main(["train", task, str(data[task]), "-o", str(folder / task), "--steps", "4"])
        return folder / task

    return trained


@pytest.fixture
def run(capsys, monkeypatch):
    def heedful(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err, lines=out.split("\n")[:-1])

    return heedful
