"""A comparison in words and cells, as both the terminal and the page show it."""

from heedful.charts import Estimate
from heedful.compare.exams import Exam
from heedful.compare.results import Comparison, Standing


def ranked(comparison: Comparison) -> list[Standing]:
    return sorted(comparison.architectures, key=lambda own: (own.name != comparison.best, abs(own.from_best.value)))


def table(comparison: Comparison, exam: Exam) -> list[list[str]]:
    """A header, then a row for each architecture, best first."""
    decimals = exam.metrics[0].decimals
    header = ["architecture", *(metric.title for metric in exam.metrics), "from the best"]
    return [[*header, "parameters", "steps", "training tokens/s", f"{exam.unit}/s"]] + [
        [
            own.name,
            *(_with_interval(own.scores[metric.key], f".{metric.decimals}f") for metric in exam.metrics),
            "" if own.name == comparison.best else _with_interval(own.from_best, f"+.{decimals}f"),
            *(
                f"{figure:,.0f}"
                for figure in (own.parameters, own.steps, own.training_tokens_per_second, own.predictions_per_second)
            ),
        ]
        for own in ranked(comparison)
    ]


def verdict(comparison: Comparison, exam: Exam) -> str:
    """Which is best, and whether the test set can tell."""
    metric, (best, *others) = exam.metrics[0], ranked(comparison)
    score = f"{best.scores[metric.key].value:.{metric.decimals}f}"
    if not others:
        return f"{best.name} scores {score} ({metric.title})."
    close = [own.name for own in others if own.from_best.low <= 0 <= own.from_best.high]
    ending = f"This test cannot tell it from {' or '.join(close)}." if close else "Its lead holds at 95% confidence."
    return f"{best.name} scores best ({metric.title}: {score}). {ending}"


def cautions(comparison: Comparison) -> list[str]:
    notes = [f"{failure.name}, seed {failure.seed}, failed: {failure.error}" for failure in comparison.failures]
    if seen := comparison.setup.test_inputs_seen_in_training:
        notes.append(
            f"{seen:,} of the {comparison.setup.examples['test']:,} test inputs are also in the training data."
        )
    if min(len(own.seeds) for own in comparison.architectures) == 1:
        notes.append("With one seed, the intervals leave out the luck of training. Add --seeds 3 to take it in.")
    return notes


def _with_interval(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} [{estimate.low:{form}}, {estimate.high:{form}}]"
