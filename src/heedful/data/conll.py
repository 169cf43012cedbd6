"""Tagged sentences in CoNLL files with any number of columns, and in tables with a word on each row."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import chain, pairwise

from heedful.data import names
from heedful.data.cells import Row, is_number
from heedful.data.examples import Columns, Dataset, Tagged
from heedful.data.table import Table, check_width, take_sample
from heedful.errors import HeedfulError
from heedful.text.tags import OUTSIDE, split_tag, to_iob2

MAX_SENTENCE_WORDS = 1_000_000
_SAMPLE_SENTENCES, _LINE_WEIGHT = 10_000, 100
_GROUP_NUMBERS = [re.compile(rf"{unit}(_?(#|id|idx|no|num|number))?$") for unit in ("sent(ence)?", "doc(ument)?")]
_SPELLINGS = [re.compile(r"(?P<role>[BIELSU])(?:_(?P<label>.+))?"), re.compile(r"(?P<label>.+)[-_](?P<role>[BIELSU])")]
_CHUNK_LABELS = {"NP", "VP", "PP"}
_CONLLU_WIDTH, _CONLLU_UPOS = 10, 3
_CONLLU_EXTRA_ROW = re.compile(r"\d+[-.]\d+")  # a contraction whose parts follow, or an elided word
_SPACES = re.compile(r"[ \t]+")


def read_conll(dataset: Dataset[Tagged], name: str, lines: Iterable[tuple[int, str]], columns: Columns) -> None:
    """The columns and the tagging scheme are judged from the first sentences."""
    later = _blocks(name, lines)
    blocks = take_sample(later, lambda block: _LINE_WEIGHT * len(block), _SAMPLE_SENTENCES)
    plain = [cells for block in blocks for _, cells in block if not cells[0].startswith("#")]
    if not plain:
        return
    width = Counter(map(len, plain)).most_common(1)[0][0]
    if width < 2:
        raise HeedfulError(f"{name} has only one column. Tagging needs a word and its tag on each line.")
    check_width(name, width)
    table = Table(name, _take_header(blocks, width), width, iter(()), [])
    whole = [cells for cells in plain if len(cells) == width and cells is not table.header]
    word = _word_column(table, whole) if columns.text is None else table.find(columns.text, "text")
    tag = _tag_column(table, whole, word) if columns.label is None else table.find(columns.label, "label")
    if word == tag:
        raise HeedfulError(f"{name}: column {table.describe(tag)} holds the words. Choose another with --label COL.")
    seen = Counter(cells[tag] for cells in whole)
    spelling = _other_spelling(seen)
    schemed = bool(spelling) or _has_scheme(seen)
    for block in chain(blocks, later):
        if spelling:
            _respell(block, tag, spelling)
        _add_sentence(dataset, table, block, word, tag, set() if schemed else seen, schemed)
    if spelling:
        dataset.notes.append(f"{name}: took its tags for B-, I- and the like, spelt another way")
    if width > 2 or table.header or word:
        dataset.notes.append(f"{name}: words in column {table.describe(word)}, tags in column {table.describe(tag)}")


def sentence_column(header: list[str]) -> int | None:
    """The column that numbers the sentences, or else the documents, of a table with a word on each row."""
    titles = list(map(names.plain_name, header))
    return next((at for name in _GROUP_NUMBERS for at, title in enumerate(titles) if name.match(title)), None)


def table_lines(table: Table) -> Iterator[tuple[int, str]]:
    """A table with a word on each row, as CoNLL. A sentence ends at an empty row, or where its number changes."""
    header = table.header or []
    numbers, sentence = sentence_column(header), None
    for line, cells in chain([(0, header)], table.rows):
        if numbers is not None and numbers < len(cells):
            if cells[numbers].strip() not in ("", sentence):
                sentence = cells[numbers].strip()
                yield line, ""
            cells = ["0" if any(cells) else "", *cells[1:]] if numbers == 0 and line else cells
        yield line, "\t".join(cells)


def _blocks(name: str, lines: Iterable[tuple[int, str]]) -> Iterator[list[Row]]:
    """The runs of lines between blank ones, as cells."""
    block: list[Row] = []
    for (number, typed), (_, following) in pairwise(chain(lines, [(0, "")])):
        line = typed.rstrip(" \t\r")
        if line.strip() and not line.startswith("-DOCSTART-"):
            cells = [cell.strip() for cell in line.split("\t")] if "\t" in line else _SPACES.split(line.lstrip(" "))
            block.append((number, cells))
            if len(block) > MAX_SENTENCE_WORDS:
                raise HeedfulError(f"{name}, line {number}: no blank line in {MAX_SENTENCE_WORDS:,} words, the limit.")
        # A word made of spaces and a line break puts its spaces on one line and its tag on the next.
        elif block and not (typed.startswith(" ") and following.startswith("\t")):
            yield block
            block = []
    if block:
        yield block


def _take_header(blocks: list[list[Row]], width: int) -> list[str] | None:
    cells = blocks[0][0][1]
    if len(cells) == width and _named_words(cells) and sum(map(names.is_usual, cells)) >= 2:
        return blocks[0].pop(0)[1]
    return None


def _named_words(header: list[str]) -> list[int]:
    return names.best_named(header, "words") or names.best_named(header, "text")


def _word_column(table: Table, rows: list[list[str]]) -> int:
    if table.header:
        return _named_words(table.header)[0]
    if table.width == 2 and sum(_is_schemed(cells[0]) for cells in rows) > 0.95 * len(rows):  # the tag comes first
        return 1
    numbered = sum(cells[0][:1].isdecimal() for cells in rows) >= 0.95 * len(rows)
    column = int(numbered and table.width > 2)
    if sum(" " in cells[column] for cells in rows) * 2 > len(rows):
        raise HeedfulError(
            f"{table.name} has whole sentences on its lines. Tagging needs a word and its tag on each line, "
            "and a blank line between sentences."
        )
    return column


def _tag_column(table: Table, rows: list[list[str]], word: int) -> int:
    counts = {
        column: Counter(cells[column] for cells in rows) for column in range(word + 1, table.width) or range(word)
    }
    counts = {column: tags for column, tags in counts.items() if not all(map(is_number, tags))}
    found = [column for column, tags in counts.items() if _has_scheme(tags)]
    # CoNLL-2003 has syntactic chunks beside its entities, and a short file may have no entity at all.
    entities = [column for column in found if not _is_chunks(counts[column])]
    found = entities or [column for column, tags in counts.items() if set(tags) == {"O"}] or found
    if len(found) > 1:
        found = [outer for outer in found if all(_encloses(rows, outer, inner) for inner in found)] or found
    if not found and word == 1 and table.width == _CONLLU_WIDTH:
        return _CONLLU_UPOS
    found = found or [column for column, tags in counts.items() if any(tag in tags for tag in OUTSIDE)] or list(counts)
    if len(found) == 1:
        return found[0]
    listed = ", ".join(
        f"{table.describe(column)} (such as {' '.join(tag for tag, _ in counts[column].most_common(3))})"
        for column in found[:12]
    )
    cause = f"the tags could be in columns {listed}" if found else "no column holds tags such as B-PER or O"
    raise HeedfulError(f"{table.name}: {cause}. Choose with --label COL; each line needs one word and its tag.")


def _has_scheme(tags: Counter[str]) -> bool:
    """Whether most tags of entities have a prefix such as B-."""
    return sum(count if split_tag(tag)[0] else -count for tag, count in tags.items() if tag not in OUTSIDE) > 0


def _other_spelling(tags: Counter[str]) -> re.Pattern[str] | None:
    """How the tags are spelt, if all are like `B_PER`, `PER-B` or a lone `B`, which would pass for bare labels."""
    marked = tags.keys() - set(OUTSIDE)
    for spelling in _SPELLINGS if tags["O"] else ():
        found = list(map(spelling.fullmatch, marked))
        if all(found) and any(parts and parts["role"] == "B" for parts in found):
            return spelling
    return None


def _respell(block: list[Row], tag: int, spelling: re.Pattern[str]) -> None:
    for _, cells in block:
        if tag < len(cells) and (parts := spelling.fullmatch(cells[tag])):
            cells[tag] = f"{parts['role']}-{parts['label'] or 'ENTITY'}"


def _is_chunks(tags: Counter[str]) -> bool:
    return any(split_tag(tag)[1] in _CHUNK_LABELS for tag in tags)


def _encloses(rows: list[list[str]], outer: int, inner: int) -> bool:
    """Whether the entities of one column lie within those of another, as in nested annotation."""
    covered = [cells[outer] not in OUTSIDE for cells in rows if cells[inner] not in OUTSIDE]
    return sum(covered) >= 0.95 * len(covered)


def _is_schemed(tag: str) -> bool:
    return tag in OUTSIDE or bool(split_tag(tag)[0])


def _add_sentence(
    dataset: Dataset[Tagged], table: Table, block: list[Row], word: int, tag: int, known: Container[str], schemed: bool
) -> None:
    """Among B- and I- tags (`schemed`), one with no prefix is a slip, such as `0` for `O`."""
    words: list[str] = []
    tags: list[str] = []
    for line, cells in block:
        whole = len(cells) == table.width
        hashed = cells[0].startswith("#")
        if hashed and not (whole and word == 0 and (words or _is_hashtag_row(cells, tag, known))):
            if not words:
                continue  # a comment
        elif word and _CONLLU_EXTRA_ROW.fullmatch(cells[0]):
            continue
        if not whole:
            fault = f"has {len(cells)} {'column' if len(cells) == 1 else 'columns'} where the file has {table.width}"
        elif not (_is_schemed(cells[tag]) if schemed else cells[tag]) and not (
            hashed and _is_hashtag_row(cells, tag, known)
        ):
            fault = f"{cells[tag]!r} is not a tag like the file's others"
        elif not cells[word]:
            dataset.leave_out(table.name, line, "has a tag but no word, so the line is left out")
            continue
        else:
            words.append(cells[word])
            tags.append(cells[tag])
            continue
        dataset.leave_out(table.name, line, f"{fault}, so its sentence is left out")
        return
    if words:
        dataset.examples.append(Tagged(tuple(words), to_iob2(tags)))


def _is_hashtag_row(cells: list[str], tag: int, known: Container[str]) -> bool:
    """Whether a line that starts with # is a word and its tag, and not a comment."""
    bare_label = cells[0] != "#" and cells[tag].isupper()
    return cells[tag] in known or _is_schemed(cells[tag]) or bare_label
