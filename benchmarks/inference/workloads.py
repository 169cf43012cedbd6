"""What is timed: the works, their inputs and their gold answers. Every environment imports this module."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NER = "dslim/bert-base-NER"
T5 = "google-t5/t5-small"

TEMPERATURE, TOP_K = 0.8, 40
T5_PREFIX = "translate English to German: "
LONGEST_TRANSLATION = 128
LONG_PROMPT_CHARACTERS = 1650  # about 500 of GPT-2's tokens
ENTITY_LABELS = ("PER", "LOC", "ORG", "MISC")

Predict = Callable[[list[str], int], list[Any]]


@dataclass(frozen=True)
class Work:
    name: str
    title: str
    task: str
    model: str
    unit: str
    target: float  # a ratio to the fastest peer; a speed for the work that has no peers
    count: int  # inputs in a round
    batched: bool = False  # whether the engine gets all the inputs in one call
    new_tokens: int = 0
    sampled: bool = False
    beam: int = 1


@dataclass(frozen=True)
class Job:
    """One work for one engine."""

    work: Work
    folder: Path  # the model in this engine's format
    checkpoint: Path  # the float32 checkpoint, with its tokeniser and configuration
    threads: int


@dataclass
class Inputs:
    warm_up: list[str]
    texts: list[str]
    gold: list[Any] = field(default_factory=list)

    def of_round(self, work: Work, number: int) -> list[str]:
        """Rounds take prompts in turn, so that an engine gains nothing by remembering an earlier answer."""
        return [self.texts[(number * work.count + i) % len(self.texts)] for i in range(work.count)]


TOKENS, PROMPT_TOKENS, SENTENCES, WORDS = "tokens/s", "prompt tokens/s", "sentences/s", "source words/s"
WORKS = {
    work.name: work
    for work in (
        Work("gpt2-sampled", "GPT-2, one stream, sampled", "generate", GPT2, TOKENS, 2, 3, False, 128, True),
        Work("gpt2-greedy", "GPT-2, one stream, greedy", "generate", GPT2, TOKENS, 3, 5, False, 128),
        Work("smollm2", "SmolLM2-135M, one stream, sampled", "generate", SMOLLM2, TOKENS, 2, 3, False, 128, True),
        Work("gpt2-prompt", "GPT-2, reading a long prompt", "generate", GPT2, PROMPT_TOKENS, 1.8, 8, False, 1),
        Work("gpt2-streams", "GPT-2, 16 streams, sampled", "generate", GPT2, TOKENS, 2, 16, True, 128, True),
        Work("sst2-file", "DistilBERT SST-2, a file", "classify", SST2, SENTENCES, 1.8, 800, True),
        Work("sst2-single", "DistilBERT SST-2, one at a time", "classify", SST2, SENTENCES, 2, 250),
        Work("ner-file", "bert-base-NER, a file", "tag", NER, SENTENCES, 1.8, 500, True),
        Work("t5-file", "t5-small, a file, greedy", "translate", T5, SENTENCES, 2.5, 400, True),
        Work("t5-beam", "t5-small, a file, beam 4", "translate", T5, SENTENCES, 2.5, 160, True, beam=4),
        Work("t5-single", "t5-small, one at a time, greedy", "translate", T5, SENTENCES, 3, 25),
        Work("translator", "A translator trained by Heedful, greedy", "translate", "", WORDS, 15_000, 1000, True),
        Work(
            "translator-beam",
            "A translator trained by Heedful, beam 4",
            "translate",
            "",
            WORDS,
            15_000,
            1000,
            True,
            beam=4,
        ),
    )
}


def read_inputs(work: Work, data: Path, language: str = "de") -> Inputs:
    """Timed inputs come from the test files, and warm-up inputs from elsewhere. `language` is a translator's target."""
    if work.task == "generate":
        prompts = _long_prompts(data) if work.unit == PROMPT_TOKENS else _lines(Path(__file__).with_name("prompts.txt"))
        return Inputs(prompts[-1:] * (work.count if work.batched else 1), prompts[:-1])
    examples = read_examples(work.task, data, "test", language)
    chosen = examples[:: max(1, len(examples) // work.count)][: work.count]  # files are ordered by topic: span them
    warm_up = [text for text, _ in read_examples(work.task, data, "valid", language)[: max(4, work.count // 5)]]
    return Inputs(warm_up, [text for text, _ in chosen], [answer for _, answer in chosen])


def read_examples(task: str, data: Path, split: str, language: str = "de") -> list[tuple[str, Any]]:
    if task == "classify":
        rows = csv.DictReader(_lines(data / "sst2" / f"{split}.tsv"), delimiter="\t", quoting=csv.QUOTE_NONE)
        return [(row["sentence"], ("NEGATIVE", "POSITIVE")[int(row["label"])]) for row in rows]
    if task == "tag":
        blocks = "\n".join(_lines(data / "ner" / "ewt-nested" / f"{split}.conll")).split("\n\n")
        return [_tagged_sentence(block) for block in blocks if block.strip()]
    if language == "hi":
        return [line.partition("\t")[::2] for line in _lines(data / "en-hi" / f"{split}.tsv")]
    return list(zip(*(_lines(data / "multi30k" / f"{split}.{side}") for side in ("en", "de")), strict=True))


def join_entities(words: list[tuple[int, int, str]]) -> list[list[Any]]:
    """From each word's start, end and IOB2 tag to each entity's start, end and label."""
    entities: list[list[Any]] = []
    previous = "O"
    for start, end, tag in words:
        if tag.startswith("I-") and previous[2:] == tag[2:]:
            entities[-1][1] = end
        elif tag != "O":
            entities.append([start, end, tag[2:]])
        previous = tag
    return entities


def _tagged_sentence(block: str) -> tuple[str, list[list[Any]]]:
    rows = [line.split("\t") for line in block.strip("\n").split("\n")]
    words, start = [], 0
    for word, tag, *_ in rows:
        if tag != "O" and tag[2:] not in ENTITY_LABELS:  # CoNLL-2003, the model's scheme, calls derived names MISC
            tag = tag[:2] + "MISC"
        words.append((start, start + len(word), tag))
        start += len(word) + 1
    return " ".join(row[0] for row in rows), join_entities(words)


def _long_prompts(data: Path) -> list[str]:
    text = "\n".join(_lines(data / "shakespeare" / "input.txt"))
    return [text[start : start + LONG_PROMPT_CHARACTERS] for start in range(0, len(text), 16 * LONG_PROMPT_CHARACTERS)]


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
