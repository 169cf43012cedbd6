"""One attention matrix as an SVG figure: black text on white, with no styles or fonts from elsewhere."""

from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import escape

import numpy as np
import regex

from heedful.errors import HeedfulError
from heedful.explore.alignment import aligning_layer, aligning_pattern
from heedful.explore.anatomy import Pattern
from heedful.explore.edits import find_pattern
from heedful.explore.passages import merge
from heedful.explore.runs import Floats

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

MOST_LABELS = 200
_CELL, _FONT, _MARGIN = 30, 13, 10
_FONTS = "'Noto Sans', 'Noto Sans Devanagari', 'Kohinoor Devanagari', 'Nirmala UI', Helvetica, Arial, sans-serif"
_INK = np.array([8, 69, 148])
_HATCH = (
    '<defs><pattern id="masked" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect width="1" height="6" fill="#bbb"/></pattern></defs>'
)
_WIDE = regex.compile(r"[\p{Ideographic}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Emoji_Presentation}MW@]")
_LONG = regex.compile(r"^(\X{24})\X{2,}")
_SPACING = regex.compile(r"[^\p{Mn}\p{Cf}]")


def opening_choice(
    trace: "Trace",
    layer: int | None = None,
    head: int | None = None,
    stack: str | None = None,
    kind: str | None = None,
    words: bool = True,
) -> dict[str, Any]:
    """What to show, where the user has not said: how a translator reads its source, or else the first layer."""
    aligning = aligning_pattern(trace)
    if stack is None and kind is None:
        pattern = aligning or trace.patterns[-1]
    else:
        pattern = find_pattern(trace.patterns, stack, kind or "self", 0, None)
    if not pattern.heads and (layer, head) != (None, None):
        find_pattern(trace.patterns, stack, pattern.kind, 0, head)  # raises, and names what can be chosen
    if layer is None:
        layer = aligning_layer(pattern) if pattern is aligning else 0
    return {"pattern": pattern, "layer": layer, "head": head, "words": words}


def matrix(trace: "Trace", pattern: Pattern, layer: int, head: int | None, words: bool) -> Floats:
    """The weights, with NaN where reading is not allowed. Without attention, 1 wherever it is."""
    queries, keys = trace.run.passages[pattern.queries], trace.run.passages[pattern.keys]
    if pattern.heads:
        values = trace.attention(layer, head, stack=pattern.stack, kind=pattern.kind, words=words).values
        allowed = ~np.isneginf(trace[pattern.stack, layer, pattern.kind, "scores"][0])
    else:
        values = np.ones(1, np.float32)
        allowed = pattern.reach(len(queries), len(keys), trace.checkpoint.network.config.window)
    if words:
        allowed = merge(allowed.astype(np.float32), queries.rows(pattern.crosses), keys.words) > 0
    return np.where(allowed, values, np.float32("nan"))


def written(trace: "Trace", pattern: Pattern, words: bool) -> list[str]:
    """What each row writes. A row is labelled with what was fed to it, but it reads the source to write the next."""
    if not pattern.crosses:
        return []
    silent = trace.steps[0].position  # pooled-prefix's extra input is never scored
    following = trace.run.passages["decoder"].labels(words)[silent + 1 :]
    last = trace.run.name(trace.steps[-1].chosen)
    return [""] * silent + [*following, last.strip() if words else last]


def draw(trace: "Trace", pattern: Pattern, layer: int, head: int | None, words: bool) -> str:
    sides = (trace.run.passages[side].labels(words) for side in (pattern.queries, pattern.keys))
    rows, columns = ([_label(text) for text in labels] for labels in sides)
    if (most := max(len(rows), len(columns))) > MOST_LABELS:
        raise HeedfulError(f"A figure has room for {MOST_LABELS} words a side, and this needs {most}. Save a page.")
    values, caption = matrix(trace, pattern, layer, head, words), pattern.title
    if pattern.heads:
        caption += f", layer {layer}, " + (f"mean of {pattern.heads} heads" if head is None else f"head {head}")
        caption = pattern.title if pattern.heads == pattern.layers == 1 else caption
    slanted = max(map(_width, columns)) * 0.72
    left, top = _MARGIN + max(map(_width, rows)) + 8, _MARGIN + slanted + 14
    right, bottom = left + _CELL * len(columns), top + _CELL * len(rows)
    overhang = max(_width(text) * 0.72 - _CELL * place for place, text in enumerate(reversed(columns)))
    writes = [text and f"→ {_label(text)}" for text in written(trace, pattern, words)]
    overhang = max([overhang, *(8 + _width(text) for text in writes)])
    width, height = max(right + overhang, left + _width(caption), left + 170) + _MARGIN, bottom + 62

    parts = [_text(left - 8, top + _CELL * (at + 0.5) + 4, text, 'text-anchor="end"') for at, text in enumerate(rows)]
    parts += [_text(right + 8, top + _CELL * (at + 0.5) + 4, text, 'fill="#555"') for at, text in enumerate(writes)]
    for at, text in enumerate(columns):
        parts.append(_text(0, 0, text, f'transform="translate({left + _CELL * (at + 0.5):g} {top - 6:g}) rotate(-45)"'))
    for (row, column), value in np.ndenumerate(values):
        x, y = left + _CELL * column, top + _CELL * row
        parts.append(_box(x, y, _CELL, _CELL, "url(#masked)" if np.isnan(value) else _colour(float(value))))
        if pattern.heads and value >= 0.095:
            style = f'text-anchor="middle" font-size="10" fill="{"#fff" if value > 0.5 else "#000"}"'
            parts.append(_text(x + _CELL / 2, y + _CELL / 2 + 3.5, f"{value:.2f}".removeprefix("0"), style))
    parts.append(_box(left, top, right - left, bottom - top, "none", 'stroke="#888"'))
    parts.append(_text(left, bottom + 22, caption))
    if pattern.heads:
        parts += [_box(left + 14 + 6 * step, bottom + 36, 6, 10, _colour(step / 20)) for step in range(21)]
        parts += [_text(left, bottom + 45, "0"), _text(left + 146, bottom + 45, "1")]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="{_FONTS}" font-size="{_FONT}" role="img">'
        f"<title>{escape(caption)}</title>{_HATCH}{_box(0, 0, width, height, '#fff')}\n"
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _label(text: str) -> str:
    """As on the page: leading spaces are shown, and a very long word is not."""
    return _LONG.sub(r"\1…", text.lstrip(" ").rjust(len(text), "·"))


def _width(text: str) -> int:
    """A generous guess, as the reader's fonts are not known."""
    return round(_FONT * (0.62 * len(_SPACING.findall(text)) + 0.45 * len(_WIDE.findall(text))))


def _colour(weight: float) -> str:
    red, green, blue = np.rint(255 + (_INK - 255) * min(weight, 1) ** 0.7).astype(int)
    return f"#{red:02x}{green:02x}{blue:02x}"


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(text)}</text>'


def _box(
    x: float, y: float, width: float, height: float, fill: str, style: str = 'shape-rendering="crispEdges"'
) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{fill}" {style}/>'
