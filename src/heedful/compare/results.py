"""What a comparison found. `results.json` is a `Comparison`, field for field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from heedful.charts import Estimate
from heedful.compare.answers import Answers
from heedful.compare.bootstrap import Resampled, resample
from heedful.compare.exams import Exam
from heedful.compare.folder import Outcome
from heedful.compare.step_times import StepTimes

_SAMPLES = 6


@dataclass(frozen=True)
class Setup:
    """What all runs share."""

    task: str
    data: str
    examples: dict[str, int]  # in the training, validation and test sets
    test_inputs_seen_in_training: int
    languages: tuple[str, str] | None
    budget: dict[str, float]
    settings: dict[str, Any]
    beam: int | None
    precision: str
    device: str
    threads: int


@dataclass(frozen=True)
class Standing:
    """One architecture. Its figures are means over its seeds."""

    name: str
    seeds: list[int]
    parameters: int
    scores: dict[str, Estimate]
    scores_by_seed: dict[str, list[float]]
    from_best: Estimate  # its first score minus the best architecture's
    breakdowns: dict[str, dict[str, Estimate]]
    breakdowns_from_best: dict[str, dict[str, Estimate]]
    steps: float
    training_tokens_per_second: float
    predictions_per_second: float
    curves: list[list[dict[str, Any]]]  # each seed's validations
    settings: dict[str, Any]
    step_times: StepTimes | None


@dataclass(frozen=True)
class Failure:
    name: str
    seed: int
    error: str


@dataclass(frozen=True)
class Sample:
    input: str
    reference: str
    outputs: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    setup: Setup
    best: str
    architectures: list[Standing]  # in the order given
    breakdowns: dict[str, dict[str, str]]  # the title, axis and metric of each
    prediction_unit: str
    samples: list[Sample]
    failures: list[Failure]


def summarise(setup: Setup, exam: Exam, runs: Mapping[str, Sequence[Outcome]], failures: list[Failure]) -> Comparison:
    metrics, headline = {metric.key: metric for metric in exam.metrics}, exam.metrics[0]
    scores, parts = {}, {}
    for number, (name, own) in enumerate(runs.items()):
        answers = [run.answers for run in own]
        scores[name] = {key: resample(metrics[key], [a.counts[key] for a in answers], number) for key in metrics}
        parts[name] = {
            first.key: {
                part: resample(metrics[first.metric], [a.breakdowns[place].parts[part] for a in answers], number)
                for part in first.parts
            }
            for place, first in enumerate(answers[0].breakdowns)
        }
    best = (max if headline.higher_is_better else min)(runs, key=lambda name: scores[name][headline.key].estimate.value)

    standings = [
        Standing(
            name,
            [run.seed for run in own],
            own[0].parameters,
            {key: score.estimate for key, score in scores[name].items()},
            {key: score.by_seed for key, score in scores[name].items()},
            scores[name][headline.key].minus(scores[best][headline.key]),
            {key: {part: score.estimate for part, score in found.items()} for key, found in parts[name].items()},
            {key: _differences(found, parts[best][key]) for key, found in parts[name].items()},
            fmean(run.training["steps"] for run in own),
            fmean(run.training["tokens"] / run.training["seconds"] for run in own),
            fmean(run.answers.per_second for run in own),
            [run.training["validations"] for run in own],
            own[0].training["settings"],
            own[0].step_times,
        )
        for name, own in runs.items()
    ]
    about = {b.key: {"title": b.title, "axis": b.axis, "metric": b.metric} for b in runs[best][0].answers.breakdowns}
    samples = _samples({name: own[0].answers for name, own in runs.items()})
    return Comparison(setup, best, standings, about, exam.unit, samples, failures)


def _differences(own: Mapping[str, Resampled], best: Mapping[str, Resampled]) -> dict[str, Estimate]:
    return {part: score.minus(best[part]) for part, score in own.items() if part in best}


def _samples(answers: Mapping[str, Answers]) -> list[Sample]:
    """Evenly spread from short to long, among the inputs on which the architectures differ, if any do."""
    first = next(iter(answers.values()))
    every = range(len(first.inputs))
    disputed = [index for index in every if len({own.outputs[index] for own in answers.values()}) > 1]
    order = sorted(disputed or every, key=lambda index: len(first.inputs[index]))
    places = sorted({(2 * number + 1) * len(order) // (2 * _SAMPLES) for number in range(_SAMPLES)}) if order else []
    return [
        Sample(first.inputs[index], first.references[index], {name: a.outputs[index] for name, a in answers.items()})
        for index in (order[place] for place in places)
    ]
