"""How far int8 strays from float32 on real text. Prints a Markdown table, and fails if a bound is broken.

python -m benchmarks.fidelity --data DIR [--only NAME]... [--tuned MODEL FILE]...

DIR holds multi30k/valid.{en,de}, sst2/valid.tsv, ner/ewt-nested/valid.conll, shakespeare/ and en-hi/valid.tsv.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import eq
from pathlib import Path

import torch

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Columns
from heedful.data.reading import read
from heedful.inference.int8.fidelity import mean_divergence, score_error
from heedful.inference.precision import load, prepare
from heedful.networks.writer import Writer
from heedful.tasks.agreement import overall
from heedful.tasks.classify.predict import classify
from heedful.tasks.tag.gold import Gold
from heedful.tasks.tag.metrics import entity_outcomes
from heedful.tasks.tag.predict import tag
from heedful.tasks.tag.reading import is_published
from heedful.tasks.translate.metrics import corpus_scores
from heedful.tasks.translate.predict import translate

WINDOW, WINDOWS = 256, 6  # of each text that a decoder reads


@dataclass(frozen=True)
class Figure:
    text: str
    holds: bool = True


Measure = Callable[[Checkpoint, Checkpoint], Iterator[Figure]]


def divergence(
    exact: Checkpoint, int8: Checkpoint, targets: list[list[int]], sources: list[list[int]] | None
) -> Figure:
    assert isinstance(exact.network, Writer) and isinstance(int8.network, Writer)
    total = 0.0
    for start in range(0, len(targets), rows := 32 if sources else 2):
        part = slice(start, start + rows)
        mean = mean_divergence(exact.network, int8.network, targets[part], sources and sources[part])
        total += mean * sum(map(len, targets[part]))
    tokens = sum(map(len, targets))
    return Figure(f"KL {total / tokens:.4f} over {tokens:,} tokens", total / tokens <= 0.01)


def points(name: str, exact: float, int8: float) -> Figure:
    return Figure(f"{name} {exact:.2f} → {int8:.2f}", abs(exact - int8) <= 0.5)


def agreement(name: str, same: int, count: int) -> Figure:
    return Figure(f"{same / count:.2%} of {count:,} {name} the same", same >= 0.99 * count)


def continuing(texts: list[str], exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    rows = [ids[i * WINDOW : (i + 1) * WINDOW] for ids in exact.tokenizer.encode(texts) for i in range(WINDOWS)]
    yield divergence(exact, int8, rows, None)
    size = sum(len(text.encode()) for text in exact.tokenizer.decode([row[1:] for row in rows]))
    before, after = (sum(bits(model, row) for row in rows) / size for model in (exact, int8))
    yield Figure(f"bits per byte {before:.4f} → {after:.4f}", abs(after / before - 1) <= 0.005)


def bits(model: Checkpoint, row: list[int]) -> float:
    assert isinstance(model.network, Writer)
    scores = model.network.head(model.network(Tokens.of([row[:-1]])))
    return float(torch.nn.functional.cross_entropy(scores, torch.tensor(row[1:]), reduction="sum")) / math.log(2)


def translating(data: Path, count: int, exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    pairs = read("translate", [data / "multi30k/valid.en", data / "multi30k/valid.de"]).examples[:count]
    sources, references = [f"translate English to German: {pair.source}" for pair in pairs], [p.target for p in pairs]
    targets = [[exact.network.config.start, *row] for row in exact.target_tokenizer.encode(references[:96])]
    yield divergence(exact, int8, targets, exact.tokenizer.encode(sources[:96]))
    before, after = (
        corpus_scores([result.text for result in translate(model, sources, raw=True, max_tokens=80)], references)
        for model in (exact, int8)
    )
    yield points("BLEU", before["bleu"], after["bleu"])
    yield points("chrF++", before["chrf++"], after["chrf++"])


def summarising(sentences: list[str], exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    passages = [" ".join(sentences[start : start + 8]) for start in range(0, 32, 8)]
    summaries = [result.text for result in translate(int8, passages, beam=1, raw=True)]
    config = exact.network.config
    targets = [[config.start, *config.before, *row] for row in exact.target_tokenizer.encode(summaries)]
    yield divergence(exact, int8, targets, exact.tokenizer.encode(passages))


def classifying(file: Path, exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    examples = read("classify", file).examples
    texts = [example.text for example in examples]
    gold = [e.label if e.label in exact.labels else exact.labels[int(e.label)] for e in examples]
    before, after = ([result.label for result in classify(model, texts)] for model in (exact, int8))
    yield agreement("labels", sum(map(eq, before, after)), len(texts))
    yield points("accuracy", *(100 * sum(map(eq, gold, labels)) / len(texts) for labels in (before, after)))


def tagging(file: Path, exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    examples = read("tag", file, Columns(label=2)).examples[:1000]
    gold = Gold(exact, examples, is_published(exact))
    before, after = (gold.as_given(gold.words.predict(model.network)[0]) for model in (exact, int8))
    changes = entity_outcomes(before, after)
    yield agreement("entities", sum(first == second for first, second in changes), len(changes))
    yield points("F1", *(100 * overall(entity_outcomes(gold.tags, tags))["f1"] for tags in (before, after)))


def finding_entities(sentences: list[str], exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    before, after = (
        {(row, e.label, e.start, e.end) for row, result in enumerate(tag(model, sentences)) for e in result.entities}
        for model in (exact, int8)
    )
    yield agreement("entities", len(before & after), len(before | after))


def encoding(sentences: list[str], exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    error = score_error(exact.network, int8.network, exact.tokenizer.encode(sentences))
    yield Figure(f"no head; states off by {error:.1%} of their size")


def labelling(file: Path, exact: Checkpoint, int8: Checkpoint) -> Iterator[Figure]:
    return (tagging if exact.task == "tag" else classifying)(file, exact, int8)


def measures(data: Path) -> dict[str, Measure]:
    pairs = read("translate", data / "en-hi/valid.tsv").examples
    prose = [pair.source for pair in pairs if len(pair.source) > 100]
    plays = min((data / "shakespeare").glob("*.txt")).read_text(encoding="utf-8")[:20_000]
    continue_texts = partial(continuing, ["\n".join(prose), plays])
    english = partial(encoding, [pair.source for pair in pairs[:50]])
    both_languages = partial(encoding, [text for pair in pairs[:25] for text in (pair.source, pair.target)])
    return {
        "openai-community/gpt2": continue_texts,
        "distilbert/distilgpt2": continue_texts,
        "HuggingFaceTB/SmolLM2-135M-Instruct": continue_texts,
        "google-t5/t5-small": partial(translating, data, 500),
        "google/flan-t5-base": partial(translating, data, 200),
        "facebook/bart-large-cnn": partial(summarising, prose),
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english": partial(classifying, data / "sst2/valid.tsv"),
        "dslim/bert-base-NER (edited prose)": partial(finding_entities, prose),
        "dslim/bert-base-NER (web text)": partial(tagging, data / "ner/ewt-nested/valid.conll"),
        "sentence-transformers/all-MiniLM-L6-v2": english,
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": both_languages,
        "FacebookAI/roberta-base": english,
        "FacebookAI/xlm-roberta-base": both_languages,
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", action="append", metavar="NAME", help="only models whose names contain this")
    parser.add_argument(
        "--tuned", nargs=2, action="append", default=[], metavar=("MODEL", "FILE"), help="a tagger or classifier to add"
    )
    options = parser.parse_args()
    chosen = measures(options.data) | {model: partial(labelling, Path(file)) for model, file in options.tuned}

    print("| Model | float32 → int8 | Within the bounds |\n|---|---|---|")
    broken = False
    for name, measure in chosen.items():
        if options.only is None or any(part in name for part in options.only):
            exact = load(name.partition(" (")[0], "float32", "cpu")
            figures = list(measure(exact, prepare(exact, "int8")))
            holds = all(figure.holds for figure in figures)
            print(
                f"| {name} | {'; '.join(figure.text for figure in figures)} | {'yes' if holds else 'NO'} |", flush=True
            )
            broken |= not holds
    sys.exit(broken)


if __name__ == "__main__":
    main()
