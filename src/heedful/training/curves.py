"""A run's log and the picture of it. Both are drawn from the history, so a resumed run neither repeats nor skips."""

import json
from pathlib import Path
from typing import Any

from heedful.charts import Estimate, Series, line_chart, side_by_side
from heedful.training.history import History

LOG, PICTURE = "training-log.jsonl", "training-curves.svg"


def write_curves(history: History, folder: Path) -> None:
    events = [{"event": "training"} | point for point in history.curve]
    events += [{"event": "validation"} | point for point in history.validations]
    events.sort(key=lambda event: event["step"])
    (folder / LOG).write_text("".join(json.dumps(event) + "\n" for event in events), encoding="utf-8")
    losses = [_series("training", 0, history.curve, "loss"), _series("validation", 1, history.validations, "loss")]
    charts = [line_chart("Loss", "steps", "cross-entropy", losses)] if history.curve else []
    if history.best is not None:
        kept = [point for point in history.validations if point["step"] == history.best_step]
        scores = [_series("validation", 1, history.validations, "value"), _series("best", 3, kept, "value")]
        charts.append(line_chart("Score", "steps", metric_title(history.best.name), scores))
    (folder / PICTURE).write_text(side_by_side(charts), encoding="utf-8")


def metric_title(name: str) -> str:
    return {"f1": "entity F1", "macro_f1": "macro-F1", "micro_f1": "micro-F1"}.get(name, name)


def _series(name: str, style: int, points: list[dict[str, Any]], key: str) -> Series:
    return Series(name, style, [[(point["step"], Estimate.exactly(point[key])) for point in points]])
