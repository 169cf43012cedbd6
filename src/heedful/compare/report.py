"""The report: one page that holds all it needs."""

from collections.abc import Mapping
from string import punctuation

from jinja2 import Environment, PackageLoader, StrictUndefined

from heedful.charts import colour
from heedful.compare.bootstrap import RESAMPLES
from heedful.compare.exams import Exam
from heedful.compare.results import Comparison, Setup
from heedful.compare.table import cautions, table, verdict
from heedful.training.budget import duration

_HEADINGS = {
    "generate": "Continuing text",
    "tag": "Tagging words",
    "classify": "Classifying texts",
    "translate": "Translating",
    "copy": "Copying a sequence",
    "reverse": "Reversing a sequence",
}
_POOLED = "An encoder's states are averaged into one vector, which "
_IDEAS = {
    "generate": {
        "transformer": "Each token attends to itself and to all those before it.",
        "window": "The last few embeddings, side by side, go through an MLP. Nothing earlier has any effect.",
    },
    "tag": {"transformer": "Each word attends to the whole sentence, and one classifier labels every word."},
    "classify": {
        "mean": "An encoder's states are averaged, then classified.",
        "cls": "An extra token, put first, attends to the text. Its final state is classified.",
        "decoder": "A causal stack reads the text from left to right, then writes the label.",
    },
    "translate": {
        "transformer": "Each layer of the decoder attends to every state of the encoder.",
        "decoder": "One causal stack reads the source as the beginning of its own text.",
        "pooled-add": _POOLED + "is added to every target embedding.",
        "pooled-concat": _POOLED + "is joined to every target embedding.",
        "pooled-prefix": _POOLED + "is put before the target as one more input.",
        "rnn": "A recurrent encoder's last state is all that a recurrent decoder knows of the source.",
        "rnn-attention": "A recurrent decoder attends to every state of a recurrent encoder, at each step.",
    },
}
_SHOWN_CHARACTERS = 600


def report(comparison: Comparison, exam: Exam, plots: Mapping[str, str]) -> str:
    setup, standings = comparison.setup, comparison.architectures
    ideas = _IDEAS.get(setup.task, _IDEAS["translate"])
    pages = Environment(loader=PackageLoader("heedful", "compare"), autoescape=True, undefined=StrictUndefined)
    pages.trim_blocks = pages.lstrip_blocks = True
    return pages.get_template("report.html").render(
        comparison=comparison,
        setup=setup,
        exam=exam,
        heading=_HEADINGS[setup.task],
        budget=_budget(setup),
        seeds=max(len(own.seeds) for own in standings),
        verdict=verdict(comparison, exam),
        table=table(comparison, exam),
        cautions=cautions(comparison),
        ideas={own.name: ideas[own.name.split(":")[0]] for own in standings},
        colours={own.name: colour(style) for style, own in enumerate(standings)},
        plots=lambda *prefixes: [svg for name, svg in plots.items() if name.startswith(prefixes)],
        pieces=lambda output, reference: marked_pieces(exam, output, reference),
        shortened=_shortened,
        resamples=RESAMPLES,
    )


def marked_pieces(exam: Exam, output: str, reference: str) -> list[tuple[str, bool]]:
    """An output's words or entities, each with whether it departs from the reference."""
    if exam.marks == "never" or exam.separator is None:
        return [(output, exam.marks != "never" and output != reference)]
    given, wanted = output.split(exam.separator), reference.split(exam.separator)
    if exam.marks == "misplaced":
        return [(piece, wanted[place : place + 1] != [piece]) for place, piece in enumerate(given)]
    known = set(map(_bare, wanted))
    return [(piece, _bare(piece) not in known) for piece in given]


def _shortened(text: str) -> str:
    return text[:_SHOWN_CHARACTERS].replace("\n", " ¶ ") + " …" * (len(text) > _SHOWN_CHARACTERS)


def _bare(piece: str) -> str:
    return piece.strip(punctuation + "।").casefold()


def _budget(setup: Setup) -> str:
    [(unit, amount)] = setup.budget.items()
    return duration(amount) if unit == "seconds" else f"{amount:,g} {unit.removesuffix('s' if amount == 1 else '')}"
