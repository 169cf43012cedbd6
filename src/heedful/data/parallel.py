"""Parallel corpora: two files whose lines translate each other, such as `train.en` and `train.de`."""

import re
from pathlib import Path

from heedful.data.examples import Dataset, Pair, Problem
from heedful.data.files import read_text, split_lines
from heedful.data.languages import language_code, language_suffix
from heedful.data.table import format_suffix
from heedful.errors import HeedfulError

_SIDES = {"src": 0, "source": 0, "tgt": 1, "trg": 1, "target": 1}


def group_files(paths: list[Path]) -> list[list[Path]]:
    """The paths in order, those that differ only in a language suffix together."""
    groups: dict[object, list[Path]] = {}
    for position, path in enumerate(paths):
        suffix = language_suffix(path)
        groups.setdefault(suffix[0] if suffix else position, []).append(path)
    for group in groups.values():
        if len(group) > 2:
            raise HeedfulError(f"{', '.join(map(str, group))}: give two languages of a corpus, source first.")
        if len(group) == 1 and _is_one_side(group[0]):
            raise HeedfulError(
                f"{group[0]} is one side of a corpus. Give the other language's file too, source first; "
                "for validation, put --valid before each of the two."
            )
    return list(groups.values())


def _is_one_side(path: Path) -> bool:
    suffix = re.sub(r"_.*", "", format_suffix(path)[1:])
    return bool(language_code(suffix) or suffix in _SIDES) and path.exists()


def read_parallel(paths: list[Path], languages: tuple[str, str] | None) -> Dataset[Pair]:
    """The first file is the source, unless `languages` or suffixes such as `.src` say otherwise."""
    codes = [suffix[1] for path in paths if (suffix := language_suffix(path))]
    if codes[0] == codes[1]:
        raise HeedfulError(f"{paths[0]} and {paths[1]} are the same side of a corpus.")
    if (codes[1], codes[0]) == languages or [_SIDES.get(code) for code in codes] == [1, 0]:
        paths, codes = paths[::-1], codes[::-1]
    notes = [f"{paths[0]} is the source and {paths[1]} the target"]
    sources, targets = (split_lines(read_text(path, notes)) for path in paths)
    shared = min(len(sources), len(targets))
    if any(map(str.strip, sources[shared:] + targets[shared:])):  # blank lines at the end do no harm
        raise HeedfulError(
            f"{paths[0]} has {len(sources)} lines and {paths[1]} has {len(targets)}. "
            "Each line of one must translate the same line of the other."
        )
    examples, problems = [], []
    for line, (source, target) in enumerate(zip(map(str.strip, sources), map(str.strip, targets), strict=False), 1):
        if source and target:
            examples.append(Pair(source, target))
        elif source or target:
            problems.append(Problem(str(paths[bool(source)]), line, "is empty, but the other file's line is not"))
    return Dataset(examples, problems, None if codes[0] in _SIDES else (codes[0], codes[1]), notes)
