"""The command that scores a model."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heedful.cli import options as o
from heedful.cli.starting import load


def evaluate(
    model: o.ModelName,
    files: o.Files,
    *,
    as_json: o.Json = False,
    errors: Annotated[Path | None, Option(metavar="FILE", help="Write what the model got wrong to this table.")] = None,
    columns: o.Columns,
    translating: o.Translating,
    loading: o.Loading,
) -> None:
    """Score a model with its task's usual metrics."""
    from heedful.cli.display import show_reading, show_scores
    from heedful.data.annotated import json_line

    scores = load(model, None, loading).evaluate(files, errors=errors, **vars(columns), **vars(translating))
    if as_json:
        print(json_line(scores))
    else:
        show_scores({name: value for name, value in scores.items() if name not in ("notes", "problems")})
    show_reading(scores.get("notes", []), scores.get("problems", []))
