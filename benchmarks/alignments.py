"""The alignment error rate of a translator's attention, for each layer and shift.

    python -m benchmarks.alignments MODEL FOLDER [--prefix TEXT] [--pairs N]

FOLDER holds the English-Hindi test set of the ACL 2005 word alignment task (test.eng, test.hin, test.eng.hin.wa), or
the English-French one of 2003 (enfr.src-tgt, enfr.gold). Every third pair is for choosing, and the rest for reporting.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import heedful
from heedful.explore.alignment import aligning_layer, aligning_pattern
from heedful.explore.passages import Word

Links = set[tuple[int, int]]  # source word, target word; both from 1


class Gold(NamedTuple):
    source: str
    target: str
    sure: Links
    possible: Links


def read_gold(folder: Path) -> Iterator[Gold]:
    def text(name: str) -> str:
        return (folder / name).read_text(encoding="utf-8")

    if (folder / "enfr.gold").exists():
        for pair, line in zip(text("enfr.src-tgt").splitlines(), text("enfr.gold").splitlines(), strict=True):
            sure, possible = ({(int(i), int(j)) for i, j in re.findall(rf"(\d+)[{s}](\d+)", line)} for s in ("-", "-p"))
            source, target = pair.split("|||")
            yield Gold(source, target, sure, possible)
        return
    english, hindi = (dict(re.findall(r"<s snum=(\d+)>(.*?)</s>", text(name))) for name in ("test.eng", "test.hin"))
    links: dict[str, Links] = defaultdict(set)
    for number, source, target in map(str.split, text("test.eng.hin.wa").splitlines()):
        links[number].add((int(source), int(target)))
    yield from (Gold(english[number], hindi[number], links[number], links[number]) for number in english)


def numbered(words: Sequence[Word]) -> list[int]:
    """Gold links count words between spaces, and one of those may be several of Heedful's."""
    return list(accumulate(place == 0 or word.spaced for place, word in enumerate(words)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prefix", default="")
    parser.add_argument("--pairs", type=int, help="use only the first so many")
    arguments = parser.parse_args()
    model = heedful.load(arguments.model, precision="float32")
    counts: dict[str, Counter[tuple[bool, str]]] = defaultdict(Counter)
    for number, gold in enumerate(islice(read_gold(arguments.folder), arguments.pairs)):
        sources, targets = gold.source.split(), gold.target.split()
        trace = model.trace(" ".join(sources), output=" ".join(targets), prefix=arguments.prefix)
        pattern = aligning_pattern(trace)
        assert pattern is not None, "the model does not attend to its source"
        found = {"diagonal": {(j * len(sources) // len(targets) + 1, j + 1) for j in range(len(targets))}}
        for layer in range(pattern.layers):
            for shift in (0, 1):
                aligned = trace.alignment(layer, shift)
                source, target = numbered(aligned.source), numbered(aligned.target)
                name = f"layer {layer}, shift {shift}" + " (default)" * ((layer, shift) == (aligning_layer(pattern), 0))
                found[name] = {(source[i], target[j]) for i, j in aligned.links}
        for name, links in found.items():
            counts[name][number % 3 > 0, "right"] += len(links & gold.sure) + len(links & gold.possible)
            counts[name][number % 3 > 0, "all"] += len(links) + len(gold.sure)
    print(f"{'error rate':28} choosing  reporting")
    for name, count in counts.items():
        print(f"{name:28}", *(f"{1 - count[part, 'right'] / count[part, 'all']:9.3f}" for part in (False, True)))


if __name__ == "__main__":
    main()
