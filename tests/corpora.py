"""Small corpora that a tiny network learns in a few dozen steps."""

import random

NAMES, PLACES = ["Asha", "Ravi", "Meena", "Tom"], ["Pune", "Agra", "Leeds"]
HINDI = {"red": "लाल", "blue": "नीला", "cat": "बिल्ली", "dog": "कुत्ता", "big": "बड़ा", "small": "छोटा"}
TINY = {"width": 32, "encoder_layers": 1, "decoder_layers": 1, "heads": 2, "dropout": 0.1}


def examples(task, count=200, seed=0):
    draw = random.Random(seed)
    phrases = [draw.choices(list(HINDI), k=draw.randint(2, 5)) for _ in range(count)]
    if task == "generate":
        return ["".join(f"{draw.choice(NAMES)} lives in {draw.choice(PLACES)}.\n" for _ in range(count))]
    if task == "translate":
        return [(" ".join(words), " ".join(HINDI[word] for word in words)) for words in phrases]
    if task == "classify":
        return [(" ".join(words), "cat" if "cat" in words else "no cat") for words in phrases]
    return [([draw.choice(NAMES), *w, draw.choice(PLACES)], ["B-PER", *["O"] * len(w), "B-LOC"]) for w in phrases]
