import json
from pathlib import Path

import pytest

LESSON = Path(__file__).parents[2] / "examples" / "lesson.ipynb"


@pytest.mark.slow
def test_the_lesson_runs_and_shows_what_it_says(monkeypatch):
    shown, names = [], {}
    monkeypatch.setattr("IPython.display.display", shown.append)
    for cell in json.loads(LESSON.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["classifier"].classify(names["sentence"]).label == "EDUCATION"
    assert names["cross"].output == "राघव दिल्ली में स्कूल जाता है।"
    assert names["cross"].edited(*names["blind"]).output != names["cross"].output
    assert shown
    assert (names["folder"] / "report.html").is_file()
