"""Parallel corpora: two files whose lines translate each other, such as `train.en` and `train.de`."""

import re
from itertools import zip_longest
from pathlib import Path

from heedful.data.examples import Dataset, Pair
from heedful.data.files import format_suffix, stream_lines
from heedful.data.languages import language_code, language_suffix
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


def read_parallel(dataset: Dataset[Pair], paths: list[Path], languages: tuple[str, str] | None) -> None:
    """The first file is the source, unless `languages` or suffixes such as `.src` say otherwise."""
    codes = [suffix[1] for path in paths if (suffix := language_suffix(path))]
    if codes[0] == codes[1]:
        raise HeedfulError(f"{paths[0]} and {paths[1]} are the same side of a corpus.")
    if (codes[1], codes[0]) == languages or [_SIDES.get(code) for code in codes] == [1, 0]:
        paths, codes = paths[::-1], codes[::-1]
    dataset.notes.append(f"{paths[0]} is the source and {paths[1]} the target")
    if codes[0] not in _SIDES:
        dataset.set_languages(" and ".join(map(str, paths)), (codes[0], codes[1]))
    lines = zip_longest(*(stream_lines(path, dataset.notes) for path in paths))
    lengths, uneven = [0, 0], False
    for line, pair in enumerate(lines, 1):
        source, target = (pair[0] or "").strip(), (pair[1] or "").strip()
        if None in pair:
            lengths[pair[0] is None] = line
            uneven = uneven or bool(source or target)  # blank lines at the end do no harm
            continue
        lengths = [line, line]
        if source and target:
            dataset.examples.append(Pair(source, target, dataset.sources))
        elif source or target:
            dataset.leave_out(str(paths[bool(source)]), line, "is empty, but the other file's line is not")
    if uneven:
        raise HeedfulError(
            f"{paths[0]} has {lengths[0]} lines and {paths[1]} has {lengths[1]}. "
            "Each line of one must translate the same line of the other."
        )
