"""A small grammar that writes an English sentence together with its Hindi, its word labels and its topic."""

import random
from dataclasses import dataclass
from typing import Literal

from heedful.demo import lexicon
from heedful.demo.inflection import Agreement, Tense, english_verb, hindi_verb
from heedful.demo.lexicon import Activity, Subject
from heedful.text.words import word_spans

RUNNING_EXAMPLE = "Raghav goes to school in Delhi"

_LABELS = {
    word: label
    for names, label in ((lexicon.MEN, "PERSON"), (lexicon.WOMEN, "PERSON"), (lexicon.PLACES, "PLACE"))
    for name in names
    for word in name.split()
}


@dataclass(frozen=True)
class Sentence:
    """What is said. The two languages are two ways of writing it down."""

    subject: Subject
    topic: str
    activity: Activity
    tense: Tense = Tense.PRESENT
    mood: Literal["statement", "denial", "question"] = "statement"
    place: str | None = None
    companion: Subject | None = None
    time: str | None = None
    time_first: bool = False
    second_activity: Activity | None = None  # only in a statement in the present
    punctuated: bool = True

    @property
    def english(self) -> str:
        subject, plural = self.subject.english, self.subject.agreement.plural
        auxiliary, verb = english_verb(self.activity.verb, self.tense, plural, self.mood != "statement")
        parts = [
            self.time_first and self.time,
            *((auxiliary, subject) if self.mood == "question" else (subject, auxiliary)),
            self.mood == "denial" and "not",
            verb,
            self.activity.english,
            self.place and f"in {self.place}",
            self.companion and f"with {self.companion.english}",
            not self.time_first and self.time,
        ]
        if second := self.second_activity:
            parts += ["and", *english_verb(second.verb, self.tense, plural, False), second.english]
        text = " ".join(part for part in parts if part)
        return text[0].upper() + text[1:] + self._ending(".")

    @property
    def hindi(self) -> str:
        # In the simple past a transitive verb agrees with its object, and the subject takes ने.
        subject, agreement = self.subject.hindi, self.subject.agreement
        if self.tense is Tense.PAST and self.activity.object_agreement is not None:
            subject, agreement = self.subject.ergative, self.activity.object_agreement
        time = self.time and lexicon.TIMES[self.tense][self.time]
        parts = [
            self.mood == "question" and "क्या",
            *((time, subject) if self.time_first else (subject, time)),
            self.companion and f"{self.companion.hindi} के साथ",
            self.place and f"{lexicon.PLACES[self.place]} में",
            self.activity.hindi,
            self.mood == "denial" and "नहीं",
            hindi_verb(self.activity.verb, self.tense, agreement),
        ]
        if second := self.second_activity:
            parts += ["और", second.hindi, hindi_verb(second.verb, self.tense, agreement)]
        return " ".join(part for part in parts if part) + self._ending("।")

    @property
    def words(self) -> tuple[str, ...]:
        english = self.english
        return tuple(english[start:end] for start, end in word_spans(english))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(_LABELS.get(word, "OTHER") for word in self.words)

    def _ending(self, full_stop: str) -> str:
        if not self.punctuated:
            return ""
        return "?" if self.mood == "question" else full_stop


def couple(first: Subject, second: Subject) -> Subject:
    women = first.agreement is second.agreement is Agreement.FEMININE
    return Subject(
        f"{first.english} and {second.english}",
        f"{first.hindi} और {second.hindi}",
        Agreement.FEMININE_PLURAL if women else Agreement.MASCULINE_PLURAL,
        f"{first.hindi} और {second.ergative}",
    )


def draw_sentence(chance: random.Random) -> Sentence:
    first, second, companion = chance.sample(lexicon.NAMED, 3)
    [subject] = chance.choices([first, couple(first, second), chance.choice(lexicon.UNNAMED)], [6, 1, 3])
    topic = chance.choice(list(lexicon.TOPICS))
    activity, other_activity = chance.sample(lexicon.TOPICS[topic], 2)
    [tense] = chance.choices(list(Tense), [4, 2, 2, 1, 1, 2])
    moods: list[Literal["statement", "denial", "question"]] = ["statement", "denial", "question"]
    [mood] = chance.choices(moods, [6, 1, 1])
    time = chance.choice(list(lexicon.TIMES[tense])) if chance.random() < 0.35 else None
    return Sentence(
        subject,
        topic,
        activity,
        tense,
        mood,
        place=chance.choice(list(lexicon.PLACES)) if chance.random() < 0.7 else None,
        companion=companion if chance.random() < 0.2 else None,
        time=time,
        time_first=time is not None and mood != "question" and chance.random() < 0.3,
        second_activity=other_activity
        if (tense, mood) == (Tense.PRESENT, "statement") and chance.random() < 0.3
        else None,
        punctuated=chance.random() < 0.75,
    )


def draw_corpus(*sizes: int) -> list[list[Sentence]]:
    """Sets of sentences, the same on every call. No sentence occurs twice, and none contains the running example."""
    chance = random.Random(0)
    drawn: dict[str, Sentence] = {}
    while len(drawn) < sum(sizes):
        sentence = draw_sentence(chance)
        english = sentence.english
        if RUNNING_EXAMPLE not in english:
            drawn.setdefault(english.rstrip(".?"), sentence)
    sentences = list(drawn.values())
    chance.shuffle(sentences)  # short sentences run out first, so the later ones are longer
    remaining = iter(sentences)
    return [[next(remaining) for _ in range(size)] for size in sizes]
