"""The plots of a comparison. An architecture has the same colour in all of them."""

from collections.abc import Callable

from heedful.charts import Bar, Estimate, Series, bar_chart, line_chart
from heedful.compare.bootstrap import Metric
from heedful.compare.exams import Exam
from heedful.compare.results import Comparison, Standing
from heedful.compare.step_times import LENGTHS, TOKENS
from heedful.training.curves import metric_title


def plots(comparison: Comparison, exam: Exam) -> dict[str, str]:
    """Each plot's SVG, by the name of its file."""
    standings, metrics = comparison.architectures, {metric.key: metric for metric in exam.metrics}
    drawn = {f"quality-{key}": _quality(standings, metric) for key, metric in metrics.items()}
    for key, about in comparison.breakdowns.items():
        metric, lines = metrics[about["metric"]], {own.name: own.breakdowns[key] for own in standings}
        if not lines[comparison.best]:  # a test text of one token has no context
            continue
        drawn[f"by-{key}"] = _breakdown(lines, about["title"], about["axis"], _axis(metric))
        if len(standings) > 1 and not key.startswith("position"):
            lines = {own.name: own.breakdowns_from_best[key] for own in standings}
            title, axis = f"The gap from {comparison.best}", f"difference in {metric.title}"
            drawn[f"by-{key}-gap"] = _breakdown(lines, title, about["axis"], axis)
    measure = metric_title(standings[0].curves[0][0]["metric"])
    drawn["curves-time"] = _curves(standings, "By time", "seconds", "seconds of training", measure)
    drawn["curves-steps"] = _curves(standings, "By steps", "step", "training steps", measure)
    drawn["cost-parameters"] = _cost(standings, "Size", "parameters", lambda own: own.parameters)
    drawn["cost-training"] = _cost(
        standings, "Training speed", "tokens a second", lambda own: own.training_tokens_per_second
    )
    drawn["cost-prediction"] = _cost(
        standings, "Prediction speed", f"{exam.unit} a second", lambda own: own.predictions_per_second
    )
    if any(standing.step_times for standing in standings):
        drawn |= _step_times(standings, comparison.setup.threads)
    return drawn


def _axis(metric: Metric) -> str:
    return f"{metric.title} ({'higher' if metric.higher_is_better else 'lower'} is better)"


def _quality(standings: list[Standing], metric: Metric) -> str:
    bars = [
        Bar(own.name, style, own.scores[metric.key], f"{own.scores[metric.key].value:.{metric.decimals}f}")
        for style, own in enumerate(standings)
    ]
    bars.sort(key=lambda bar: bar.estimate.value, reverse=metric.higher_is_better)
    return bar_chart(f"Test set: {metric.title}", _axis(metric), bars)


def _breakdown(lines: dict[str, dict[str, Estimate]], title: str, x_title: str, y_title: str) -> str:
    parts = list(dict.fromkeys(part for line in lines.values() for part in line))
    series = [
        Series(name, style, [[(parts.index(part), estimate) for part, estimate in line.items()]])
        for style, (name, line) in enumerate(lines.items())
    ]
    return line_chart(title, x_title, y_title, series, parts)


def _curves(standings: list[Standing], title: str, x: str, axis: str, measure: str) -> str:
    series = [
        Series(
            own.name, style, [[(point[x], Estimate.exactly(point["value"])) for point in curve] for curve in own.curves]
        )
        for style, own in enumerate(standings)
    ]
    return line_chart(title, axis, f"validation {measure}", series)


def _cost(standings: list[Standing], title: str, axis: str, figure: Callable[[Standing], float]) -> str:
    bars = [
        Bar(own.name, style, Estimate.exactly(figure(own)), f"{figure(own):,.0f}")
        for style, own in enumerate(standings)
    ]
    return bar_chart(title, axis, bars)


def _step_times(standings: list[Standing], threads: int) -> dict[str, str]:
    def chart(title: str, axis: str, figure: Callable[[float, float], float]) -> str:
        series = []
        for style, own in enumerate(standings):
            if times := own.step_times:
                figures = map(figure, times["1"].values(), times[str(threads)].values())
                series.append(Series(own.name, style, [list(enumerate(map(Estimate.exactly, figures)))]))
        return line_chart(title, "tokens in a row", axis, series, list(map(str, LENGTHS)), from_zero=True)

    drawn = {"steps-time": chart(f"One step on {TOKENS:,} tokens", "milliseconds", lambda alone, shared: shared)}
    if threads > 1:
        title = f"Gain from {threads} threads"
        drawn["steps-gain"] = chart(title, "times as fast as one thread", lambda alone, shared: alone / shared)
    return drawn
