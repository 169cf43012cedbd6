"""Two kinds of chart, lines and bars, as SVG that needs no script, font or style sheet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from xml.etree.ElementTree import Element, SubElement, tostring

# After Okabe and Ito's colours for colour-blind readers. Lines also differ in their markers, for printing.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c6d31", "#7a4fc0")
_MARKERS = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.5l4.2 7.5h-8.4z",
    "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
    "m0 4.5l4.2-7.5h-8.4z",
)
_WIDTH, _TOP, _LEFT, _RIGHT, _PLOT_HEIGHT = 560, 44, 62, 20, 250
_INK, _FAINT, _GRID = "#1c2430", "#566070", "#e3e6ea"
_CHARACTER = 6.8  # a generous mean width at the size of the labels
_MOST_MARKED = 30


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value)


Line = Sequence[tuple[float, Estimate]]


@dataclass(frozen=True)
class Series:
    name: str
    style: int
    lines: Sequence[Line]


@dataclass(frozen=True)
class Bar:
    name: str
    style: int
    estimate: Estimate
    label: str


def colour(style: int) -> str:
    return COLOURS[style % len(COLOURS)]


def line_chart(
    title: str,
    x_title: str,
    y_title: str,
    series: Sequence[Series],
    categories: Sequence[str] = (),
    from_zero: bool = False,
) -> str:
    """Lines with their intervals shaded. With `categories`, x is a place in that list."""
    points = [point for own in series for line in own.lines for point in line]
    lowest = 0 if from_zero else min(min(estimate.low, estimate.value) for _, estimate in points)
    y_ticks = ticks(lowest, max(max(estimate.high, estimate.value) for _, estimate in points))
    x_labels: dict[float, str]
    if categories:
        x_labels, first, last = dict(enumerate(categories)), -0.4, len(categories) - 0.6
    else:
        x_ticks = ticks(0, max(x for x, _ in points))
        x_labels, first, last = {x: _number(x) for x in x_ticks}, 0, x_ticks[-1]
    bottom, right = _TOP + _PLOT_HEIGHT, _WIDTH - _RIGHT

    def across(x: float) -> float:
        return _LEFT + (x - first) / (last - first) * (right - _LEFT)

    def up(y: float) -> float:
        return bottom - (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * _PLOT_HEIGHT

    legend = _legend_places([own.name for own in series], bottom + 66)
    svg = _canvas(title, legend[-1][1] + 16)
    for y in y_ticks:
        _add(svg, "path", d=f"M{_LEFT} {up(y):.1f}H{right}", stroke=_GRID)
        _add(svg, "text", _number(y), x=_LEFT - 8, y=up(y) + 4, text_anchor="end", fill=_FAINT)
    for x, label in x_labels.items():
        _add(svg, "text", label, x=across(x), y=bottom + 19, text_anchor="middle", fill=_FAINT)
    _add(svg, "text", x_title, x=(_LEFT + right) / 2, y=bottom + 39, text_anchor="middle")
    _add(svg, "text", y_title, transform=f"translate(17 {_TOP + _PLOT_HEIGHT // 2}) rotate(-90)", text_anchor="middle")

    for own, (x, y) in zip(series, legend, strict=True):
        for line in own.lines:
            if any(estimate.high > estimate.low for _, estimate in line):
                edge = [(at, e.high) for at, e in line] + [(at, e.low) for at, e in reversed(line)]
                band = " ".join(f"{across(at):.1f},{up(value):.1f}" for at, value in edge)
                _add(svg, "polygon", points=band, fill=colour(own.style), opacity=0.13)
            places = [(across(at), up(estimate.value)) for at, estimate in line]
            _add(_stroke(svg, own.style, places, places if len(places) <= _MOST_MARKED else []), "title", own.name)
        _stroke(svg, own.style, [(x, y - 4), (x + 22, y - 4)], [(x + 11, y - 4)])
        _add(svg, "text", own.name, x=x + 28, y=y)
    return tostring(svg, "unicode")


def bar_chart(title: str, x_title: str, bars: Sequence[Bar]) -> str:
    """Bars from zero, each with its figure and, where it has one, a whisker for its interval."""
    left = min(24 + _CHARACTER * max(len(bar.name) for bar in bars), _WIDTH / 2)
    right = _WIDTH - 16 - _CHARACTER * max(len(bar.label) for bar in bars)
    x_ticks = ticks(0, max(max(bar.estimate.high, bar.estimate.value) for bar in bars), most=4)
    bottom, scale = _TOP + 28 * len(bars), (right - left) / x_ticks[-1]
    svg = _canvas(title, bottom + 50)
    for x in x_ticks:
        _add(svg, "path", d=f"M{left + x * scale:.1f} {_TOP - 4}V{bottom}", stroke=_GRID)
        _add(svg, "text", _number(x), x=left + x * scale, y=bottom + 17, text_anchor="middle", fill=_FAINT)
    _add(svg, "text", x_title, x=(left + right) / 2, y=bottom + 37, text_anchor="middle")
    for row, bar in enumerate(bars):
        y, estimate = _TOP + 28 * row + 12, bar.estimate
        low, end, high = (left + value * scale for value in (estimate.low, estimate.value, estimate.high))
        _add(svg, "text", bar.name, x=left - 8, y=y + 4, text_anchor="end")
        _add(svg, "rect", x=left, y=y - 9, width=end - left, height=18, fill=colour(bar.style), opacity=0.8)
        if high > low:
            _add(svg, "path", d=f"M{low:.1f} {y - 5}v10m0-5H{high:.1f}m0-5v10", stroke=_INK, fill="none")
        _add(svg, "text", bar.label, x=max(high, end) + 7, y=y + 4)
    return tostring(svg, "unicode")


def side_by_side(charts: Sequence[str]) -> str:
    """Line charts with one row of legend each, as one picture."""
    size = f'viewBox="0 0 {_WIDTH * len(charts)} {_TOP + _PLOT_HEIGHT + 82}" width="{_WIDTH * len(charts)}"'
    placed = "".join(f'<g transform="translate({_WIDTH * place})">{svg}</g>' for place, svg in enumerate(charts))
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{placed}</svg>\n'


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round numbers, evenly spaced, from at or below `low` to at or above `high`."""
    if high - low <= 1e-6 * max(abs(high), 1):
        low, high = (min(low, 0), max(high, 0)) if abs(low) > 1e-6 else (0, 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * most >= (high - low) * (1 - 1e-9))
    return [round(n * step, 12) for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 and value % 1 == 0 else f"{value:g}"


def _legend_places(names: Sequence[str], y: float) -> list[tuple[float, float]]:
    places, x = [], 16.0
    for name in names:
        width = 42 + _CHARACTER * len(name)
        if x > 16 and x + width > _WIDTH:
            x, y = 16, y + 20
        places.append((x, y))
        x += width
    return places


def _canvas(title: str, height: float) -> Element:
    size = {"viewBox": f"0 0 {_WIDTH} {height:g}", "width": str(_WIDTH), "height": f"{height:g}"}
    text = {"font-family": "system-ui, sans-serif", "font-size": "12.5", "fill": _INK}
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "aria-label": title} | size | text)
    _add(svg, "rect", width="100%", height="100%", fill="white")
    _add(svg, "text", title, x=12, y=23, font_size=15, font_weight=600)
    return svg


def _stroke(
    svg: Element, style: int, line: Sequence[tuple[float, float]], marked: Sequence[tuple[float, float]]
) -> Element:
    group, marker = _add(svg, "g"), _MARKERS[style % len(_MARKERS)]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in line)
    _add(group, "polyline", points=points, stroke=colour(style), stroke_width=2, fill="none")
    _add(group, "path", d="".join(f"M{x:.1f} {y:.1f}{marker}" for x, y in marked), fill=colour(style))
    return group


def _add(parent: Element, tag: str, text: str | None = None, **attributes: Any) -> Element:
    written = {
        name.replace("_", "-"): f"{round(value, 2):g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    element = SubElement(parent, tag, written)
    element.text = text
    return element
